import pytest

pytest.register_assert_rewrite("support")


@pytest.fixture(params=["numpy", "torch"])
def framework(request):
    """Runs a test once in each framework."""
    from support.frameworks import FRAMEWORKS

    return FRAMEWORKS[request.param]
