import pytest
from support import library
from support.frameworks import NAMES, by_name
from support.tracers import TRACERS, Traced


@pytest.fixture(scope="module")
def own():
    return library("forms")


@pytest.fixture(params=[*NAMES, *(f"traced {name}" for name in TRACERS)])
def caller(request):
    """Each framework, at once and inside one graph."""
    how, _, name = request.param.rpartition(" ")
    return Traced(name) if how else by_name(name)
