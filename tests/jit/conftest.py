from functools import partial

import pytest

from opsmith import jit


@pytest.fixture(params=["default", "full"])
def mode(request):
    """Runs a test once in each mode of `to_static`."""
    return request.param


@pytest.fixture
def static(mode):
    return partial(jit.to_static, full_graph=mode == "full")


@pytest.fixture
def unbroken(static):
    """As `static`, and any graph break during the test is an error."""
    with jit.check_no_breakgraph():
        yield static
