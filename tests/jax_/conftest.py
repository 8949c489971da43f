from pathlib import Path

import jax
import pytest

import opsmith

# This comes while tests are collected, and so before JAX starts its backend.
jax.config.update("jax_num_cpu_devices", 4)


@pytest.fixture(scope="session")
def extra():
    """Kinds of op that the standard library lacks."""
    return opsmith.load(Path(__file__).with_name("extra.yaml"))


@pytest.fixture
def x64():
    with jax.enable_x64():
        yield
