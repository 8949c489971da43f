import pytest

pytest.register_assert_rewrite("support")

from support import library, quick, stand_in  # noqa: E402
from support.frameworks import NAMES, by_name  # noqa: E402
from support.through_device import ThroughDevice  # noqa: E402


@pytest.fixture(params=NAMES)
def framework(request):
    """Runs a test once in each framework."""
    return by_name(request.param)


@pytest.fixture(params=quick(["cpu"], ["cpu", "cuda"]))
def on_each_device(request):
    """Gives a library of tests/ops by its name. A full run repeats the test on the stand-in."""
    if request.param == "cpu":
        yield library
    elif "framework" in request.fixturenames or request.node.get_closest_marker("cpu_only"):
        pytest.skip("it is about the CPU or a framework")
    else:
        with stand_in.in_use():
            yield lambda name: ThroughDevice(library(name))
