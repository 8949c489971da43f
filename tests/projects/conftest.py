import pytest
from support.projects import Environment, assemble_wheel


@pytest.fixture(scope="session")
def opsmith_wheel(tmp_path_factory):
    return assemble_wheel(tmp_path_factory.mktemp("wheel"))


@pytest.fixture(scope="session")
def environment(opsmith_wheel, tmp_path_factory):
    """It has opsmith and the frameworks."""
    environment = Environment(tmp_path_factory.mktemp("environment"), borrow=True)
    environment.install(opsmith_wheel)
    return environment
