from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

FRAMEWORKS = sorted(path.stem for path in Path(__file__).parent.glob("support/frameworks/[!_]*.py"))


@pytest.fixture(params=FRAMEWORKS)
def framework(request):
    """Runs a test once in each framework."""
    from support.frameworks import by_name

    return by_name(request.param)
