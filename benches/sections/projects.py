"""How long a new project takes to give its first result, with an empty cache."""

import os
import resource
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from plan import Plan
from tables import duration, progress, table

TARGETS = {"": 30, "--cpp": 30, "--rust": 90}
"""Each flag of `opsmith new`, and the seconds that it may take on two cores."""

# The checkout's opsmith is no installed package, so pip must not look for one.
INSTALL = "pip install --quiet --no-build-isolation --no-index --no-deps --target site ./my_ops"
CALL = "import my_ops; print(my_ops.rms_norm([1.0, 7.0], [5.0, 10.0], eps=0.0).round(9).tolist())"


@dataclass
class Row:
    command: str
    seconds: float
    cpu_seconds: float
    target_seconds: float


def measure(plan: Plan) -> list[Row]:
    return [first_result(plan, flag, target) for flag, target in TARGETS.items()]


def first_result(plan: Plan, flag: str, target: float) -> Row:
    command = f"opsmith new my_ops {flag}".strip()
    progress(command)
    with TemporaryDirectory() as folder:
        paths = os.pathsep.join([str(Path(folder, "site")), *sys.path])
        variables = os.environ | {"OPSMITH_CACHE_DIR": f"{folder}/cache", "PYTHONPATH": paths}
        variables.pop("GLIBC_TUNABLES", None)

        def python(*args: str) -> str:
            return subprocess.check_output(
                [sys.executable, *args], cwd=folder, env=variables, text=True
            )

        start, cpu_start = time.perf_counter(), children_cpu_seconds()
        python("-m", *command.split())
        python("-m", *INSTALL.split())
        printed = python("-c", CALL).strip()
        row = Row(command, time.perf_counter() - start, children_cpu_seconds() - cpu_start, target)
    if printed != "[1.0, 14.0]":
        plan.failures.append(f"the project of `{command}` gave {printed}, not [1.0, 14.0]")
    return row


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def markdown(rows: Sequence[Row]) -> str:
    lines = (
        [f"`{row.command}`", *map(duration, (row.seconds, row.cpu_seconds, row.target_seconds))]
        for row in rows
    )
    title = "From a new project to its first result, through `pip install`"
    return table(title, ["", "time", "CPU time", "target"], lines)
