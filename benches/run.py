"""Measures opsmith beside PyTorch, JAX and Numba, and prints Markdown tables."""

import argparse
import importlib
import json
import sys
from dataclasses import asdict
from pathlib import Path

import environment

SECTIONS = sorted(path.stem for path in Path(__file__).parent.glob("sections/[!_]*.py"))
FILTERS = {
    "size": ("large", "cache", "tiny"),
    "dtype": ("float32", "bfloat16"),
    "pass": ("forward", "backward"),
    "peer": ("eager", "compile", "jax", "numba", "none"),
}


def main() -> int:
    parser = command_line()
    given = parser.parse_args()
    environment.enter(given.threads, default_allocator=given.default_allocator)

    # These import the frameworks, which must wait until the environment is set.
    from plan import Plan
    from workloads import WORKLOADS

    if unknown := [name for name in given.op or () if name not in WORKLOADS]:
        parser.error(f"unknown op {unknown[0]}; choose from {', '.join(WORKLOADS)}")
    chosen = {name: vars(given)[name] or choices for name, choices in FILTERS.items()}
    plan = Plan(
        ops=given.op or tuple(WORKLOADS),
        sizes=chosen["size"],
        dtypes=chosen["dtype"],
        passes=chosen["pass"],
        peers=[peer for peer in chosen["peer"] if peer != "none"],
        spec=given.spec,
        rounds=0 if given.check else given.rounds,
        peers_only=given.peers_only,
    )
    if given.spec and not given.op:
        plan.ops = [name for name in plan.ops if hasattr(plan.library(), name)]
    if given.spec and not (plan.ops and all(hasattr(plan.library(), op) for op in plan.ops)):
        parser.error(f"{given.spec} must define the ops to time, under their standard names")

    narrowed = given.check or given.peers_only or any(vars(given)[n] for n in ("op", *FILTERS))
    sections = given.section or (["speed"] if narrowed or given.spec else SECTIONS)
    machine = environment.describe()
    print("; ".join(f"{key}: {value}" for key, value in machine.items()))
    record: dict[str, object] = {"machine": machine}
    for name in sections:
        section = importlib.import_module(f"sections.{name}")
        rows = section.measure(plan)
        print(f"\n{section.markdown(rows)}", flush=True)
        record[name] = [asdict(row) for row in rows]
        if given.json:
            given.json.write_text(json.dumps(record, indent=1) + "\n")
    for failure in plan.failures:
        print(f"error: {failure}", file=sys.stderr)
    return 1 if plan.failures else 0


def command_line() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="cargo xtask bench",
        description=__doc__,
        epilog="With a filter, only the speed section runs unless --section names others. "
        f"{environment.CACHE_VARIABLE} moves the peers' compile caches from target/.",
    )
    add = parser.add_argument
    add("--op", nargs="+", action="extend", help="only these ops")
    for name, choices in FILTERS.items():
        add(f"--{name}", nargs="+", action="extend", choices=choices, help="only these")
    add("--section", nargs="+", action="extend", choices=SECTIONS, help="what to measure")
    add("--spec", type=Path, help="take the ops from opsmith.load(SPEC), not opsmith.ops")
    add("--threads", type=positive, help="for every side (default: all cores)")
    add("--rounds", type=positive, default=7, help="turns that each side takes (default: 7)")
    add("--default-allocator", action="store_true", help="leave malloc as it is")
    add("--check", action="store_true", help="compile and check every side, and time nothing")
    add("--peers-only", action="store_true", help="leave opsmith out of the speed section")
    add("--json", type=Path, help="also write every figure to this file")
    return parser


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


if __name__ == "__main__":
    sys.exit(main())
