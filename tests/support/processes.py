"""Runs Python in a new process, which finds the modules that this one does."""

import os
import subprocess
import sys
from textwrap import dedent


def python(*args, cwd=None, **variables):
    """Keyword arguments are environment variables."""
    return run([sys.executable, *args], cwd, environment(**variables))


def run_script(script, *args, warnings=None, **variables):
    """It must succeed. `warnings` is a filter, as Python's -W takes it."""
    options = ["-W", warnings] if warnings else []
    done = python(*options, "-c", dedent(script), *args, **variables)
    assert done.returncode == 0, done.stderr
    return done


def environment(**variables):
    return os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)} | variables


def run(command, cwd, variables):
    # The longest run builds opsmith's wheel, while other tests share the cores.
    return subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env=variables,
        capture_output=True,
        encoding="utf-8",
        timeout=3600,
    )
