"""How long an import takes, `opsmith.load` with a first call, and a check, in new processes."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from plan import Plan
from tables import duration, progress, table

SPEC = """\
op: scaled_norm
args: {x: "T[..., n]", weight: "T[n]"}
returns: {y: "T[..., n]"}
formula: |
  rstd = rsqrt(mean(x[i] ** 2 for i in range(n)))
  y[i] = FACTOR * x[i] * rstd * weight[i]
"""

LOAD_AND_CALL = """\
import sys, time, numpy, opsmith
x = numpy.ones(16, numpy.float32)
start = time.perf_counter()
y = opsmith.load(sys.argv[1]).scaled_norm(x, x)
print(time.perf_counter() - start, y[0])
"""

IMPORT = """\
import time, numpy
start = time.perf_counter()
import opsmith.ops
print(time.perf_counter() - start)
"""


@dataclass
class Row:
    step: str
    seconds: float


def measure(plan: Plan) -> list[Row]:
    progress("load times")
    with TemporaryDirectory() as folder:
        spec = Path(folder, "scaled.yaml")
        variables = os.environ | {"OPSMITH_CACHE_DIR": str(Path(folder, "cache"))}
        variables.pop("GLIBC_TUNABLES", None)

        def load(factor: int) -> float:
            spec.write_text(SPEC.replace("FACTOR", str(factor)))
            command = [sys.executable, "-c", LOAD_AND_CALL, str(spec)]
            seconds, value = map(float, subprocess.check_output(command, env=variables).split())
            if not abs(value - factor) < 1e-4:
                plan.failures.append(f"the loaded op gave {value}, and its spec says {factor}")
            return seconds

        def time_import() -> float:
            return float(subprocess.check_output([sys.executable, "-c", IMPORT], env=variables))

        def check(count: int) -> float:
            specs = (SPEC.replace("scaled_norm", f"op{at}") for at in range(count))
            library = Path(folder, "many.yaml")
            library.write_text("---\n".join(specs).replace("FACTOR", "2"))
            start = time.perf_counter()
            subprocess.check_output([sys.executable, "-m", "opsmith", "check", library])
            return time.perf_counter() - start

        return [
            Row("`import opsmith.ops`, after NumPy", median(time_import() for _ in range(5))),
            Row("load and call one op, with an empty cache", load(2)),
            Row("after an edit", median(load(factor) for factor in (3, 4, 5))),
            Row("with no edit", median(load(5) for _ in range(5))),
            Row("`opsmith check` on 1,000 ops", median(check(1_000) for _ in range(3))),
            Row("on 4,000 ops", check(4_000)),
        ]


def markdown(rows: Sequence[Row]) -> str:
    lines = ([row.step, duration(row.seconds)] for row in rows)
    return table("Loading", ["", "time"], lines)
