import pytest

pytest.register_assert_rewrite("support")

from support.frameworks import NAMES, by_name  # noqa: E402


@pytest.fixture(params=NAMES)
def framework(request):
    """Runs a test once in each framework."""
    return by_name(request.param)
