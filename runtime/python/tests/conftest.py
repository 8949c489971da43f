import os
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest

import opsmith

SPEC = Path(__file__).with_name("ops.yaml")


@pytest.fixture(scope="session")
def ops():
    return opsmith.load(SPEC, name="calls")


@pytest.fixture(params=["shim", "python"])
def torch_path(request):
    """Runs a test through PyTorch's C shim, and as for a version that lacks it."""
    opsmith._native.allow_torch_shim(request.param == "shim")
    yield
    opsmith._native.allow_torch_shim(True)


@pytest.fixture
def fresh_process(ops):
    """Runs a script in which `load()` gives the ops. Keywords are its environment variables."""

    def run(script, **variables):
        load = f"load = lambda: __import__('opsmith').load({str(SPEC)!r}, name='calls')\n"
        inherited = {key: os.environ[key] for key in os.environ if key != "OPSMITH_NUM_THREADS"}
        return subprocess.run(
            [sys.executable, "-c", load + dedent(script)],
            env=inherited | {"PYTHONPATH": os.pathsep.join(sys.path)} | variables,
            capture_output=True,
            encoding="utf-8",
            timeout=600,
        )

    return run
