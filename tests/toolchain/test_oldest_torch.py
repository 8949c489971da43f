"""PyTorch's quick tests, on the oldest version that its page claims."""

import os
import re
import sys

import pytest
from support import FULL, TESTS
from support.processes import python

ROOT = TESTS.parent
(OLDEST,) = re.findall(r"needs PyTorch (\S+) or later", (ROOT / "docs/pytorch.md").read_text())


@pytest.fixture
def oldest_torch():
    """A folder with it and its dependencies. They are gigabytes, so later runs find them there."""
    folder = ROOT / f"target/tmp/torch-{OLDEST}-{sys.implementation.cache_tag}"
    if not folder.exists():
        partial = folder.with_name(f"{folder.name}.partial")
        options = ["--upgrade", "--no-compile", "--target", partial]
        result = python("-m", "pip", "install", *options, f"torch=={OLDEST}.0")
        assert result.returncode == 0, result.stderr
        partial.rename(folder)
    return folder


@pytest.mark.skipif(not FULL, reason="installs another PyTorch")
def test_the_adapter_works_on_the_oldest_pytorch(oldest_torch):
    variables = {"PYTHONPATH": os.pathsep.join([str(oldest_torch), *sys.path]), "OPSMITH_FULL": "0"}
    version = python("-c", "import torch; print(torch.__version__)", **variables)
    assert version.stdout.startswith(f"{OLDEST}."), version.stderr
    # `transformers` imports the installed torchvision, which is built for the newer PyTorch.
    suites = [
        "tests/pytorch",
        "runtime/python/tests",
        "--ignore=tests/pytorch/test_model_examples.py",
    ]
    result = python("-m", "pytest", "-q", "-p", "no:cacheprovider", *suites, cwd=ROOT, **variables)
    assert result.returncode == 0, result.stdout + result.stderr
