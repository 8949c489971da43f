"""Checks opsmith's ops on a GPU, times them beside their peers, and prints a Markdown report."""

import argparse
import json
import os
import sys
import time
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from gpu import report
from gpu.workers import Job, Outcome, run_jobs

SECTIONS = ("cases", "behaviour", "speed")
PEERS = ("eager", "compile", "liger")
# The share of the time that the checks and the compilers may take. The rest is for timing.
FIRST_SHARE = 0.55


def main() -> None:
    given = command_line().parse_args()
    start = time.monotonic()
    with TemporaryDirectory() as caches:
        # Every run is a first use, and leaves nothing behind.
        for variable in ("OPSMITH_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"):
            os.environ.setdefault(variable, os.path.join(caches, variable))
        # The workers share the cores and the GPU's memory.
        os.environ.update(TORCHINDUCTOR_COMPILE_THREADS="1", XLA_PYTHON_CLIENT_PREALLOCATE="false")
        os.environ.setdefault("OMP_NUM_THREADS", "2")
        facts, outcomes = run(given, start)
    facts["took"] = f"{time.monotonic() - start:.0f} s"
    print(report.markdown(facts, outcomes))
    if given.json:
        record = {"facts": facts, "jobs": [asdict(outcome) for outcome in outcomes]}
        given.json.write_text(json.dumps(record, indent=1) + "\n")
    sys.exit(any(outcome.problems for outcome in outcomes))


def run(given: argparse.Namespace, start: float) -> tuple[dict[str, Any], list[Outcome]]:
    device, sections, peers = given.device, given.section or SECTIONS, given.peer or PEERS
    end = start + 60 * given.minutes
    (survey,) = run_jobs([Job("survey", "survey", (device,))], 1, end)
    if survey.problems:
        sys.exit(f"error: {survey.problems[0]}")
    found = survey.value
    if unknown := [op for op in given.op or () if op not in found["cases"].values()]:
        sys.exit(f"error: there is no op named {unknown[0]}")

    cases = [name for name, op in found["cases"].items() if op in (given.op or [op])]
    timed = [op for op in found["timed"] if op in (given.op or [op]) and "speed" in sections]
    scale = found["scale"] if given.scale is None else given.scale
    jobs = []
    if "behaviour" in sections:
        jobs += [Job("behaviour", "check", (name, device)) for name in found["behaviours"]]
    for framework in found["frameworks"] if "cases" in sections else ():
        jobs += [Job("cases", "check", (framework, name, device)) for name in cases]
    jobs += [Job("speed", "warm_up", (op, device, scale, peers)) for op in timed]
    first_end = start + 60 * given.minutes * (FIRST_SHARE if timed else 1)
    outcomes = run_jobs(jobs, given.jobs or found["jobs"], first_end)

    # Timing has the machine to itself. It compiles whatever the warm-up did not reach.
    jobs = [Job("speed", "launch_cost", (device,))] if timed else []
    jobs += [Job("speed", "measure", (op, device, scale, peers)) for op in timed]
    checks = [outcome for outcome in outcomes if outcome.job.function != "warm_up"]
    return found["facts"], checks + run_jobs(jobs, 1, end)


def command_line() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python opsmith-gpu-check.pyz",
        description=__doc__,
        epilog="It exits with 1 if a result is wrong or a job did not finish. A missed speed "
        "target is only reported.",
    )
    add = parser.add_argument
    add("--device", default="cuda", help="cuda, cuda:N, or cpu to try this program itself")
    add("--section", nargs="+", action="extend", choices=SECTIONS, help="only these")
    add("--op", nargs="+", action="extend", help="only these ops")
    add("--peer", nargs="+", action="extend", choices=PEERS, help="only these")
    add("--scale", type=int, help="times the CPU benchmark's large batches, or 0 for its tiny ones")
    add("--jobs", type=int, help="processes that check and compile (default: by cores and memory)")
    add("--minutes", type=float, default=9.5, help="when to stop (default: 9.5)")
    add("--json", type=Path, help="also write every result to this file")
    return parser
