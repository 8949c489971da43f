"""Runs a script in a process of its own, where nothing of CUDA has been loaded or compiled yet."""

import os
import subprocess
import sys
from textwrap import dedent

from support import TESTS, stand_in

PRELUDE = """
import numpy as np, opsmith, pytest
from opsmith import ops
from support import device_arrays, stand_in
from support.device_arrays import asarray
"""


def run_script(script, cache, **variables):
    """The stand-in is its NVRTC, unless `variables` say otherwise. It gives its stderr."""
    path = os.pathsep.join(filter(None, [str(TESTS), os.environ.get("PYTHONPATH")]))
    usual = {"PYTHONPATH": path, "OPSMITH_NVRTC": stand_in.path(), "OPSMITH_CACHE_DIR": cache}
    command = [sys.executable, "-c", PRELUDE + dedent(script)]
    done = subprocess.run(
        command, env=os.environ | usual | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stderr
