"""Measures opsmith beside PyTorch, JAX and Numba, prints tables, and draws the README's chart."""

import argparse
import importlib
import sys
from dataclasses import asdict
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING

import environment
from record import Record, RecordError
from speed_rows import compared
from tables import progress

if TYPE_CHECKING:
    from plan import Plan

SECTIONS = sorted(path.stem for path in Path(__file__).parent.glob("sections/[!_]*.py"))
FILTERS = {
    "size": ("large", "cache", "tiny"),
    "dtype": ("float32", "bfloat16"),
    "pass": ("forward", "backward"),
    "peer": ("eager", "compile", "jax", "numba", "none"),
}
MEASURING = ("op", *FILTERS, "section", "spec", "threads", "check", "peers_only", "resume")
CHART = Path(__file__).resolve().parents[1] / "docs" / "speed.svg"


def main() -> int:
    parser = command_line()
    given = parser.parse_args()
    if given.resume and not given.json:
        parser.error("--resume needs the --json file to go on with")
    if given.saved and (extra := [n for n in MEASURING if vars(given)[n]]):
        parser.error(f"--from measures nothing, so it takes no --{extra[0].replace('_', '-')}")
    try:
        record, failures = (redraw(given), []) if given.saved else measure(parser, given)
        draw(record, given.chart)
    except (OSError, RecordError) as error:
        failures = [str(error)]
    for failure in failures:
        print(f"error: {failure}", file=sys.stderr)
    return 1 if failures else 0


def measure(parser: argparse.ArgumentParser, given: argparse.Namespace) -> tuple[Record, list[str]]:
    environment.enter(given.threads, default_allocator=given.default_allocator)
    # This imports the frameworks, which must wait until the environment is set.
    from workloads import WORKLOADS

    plan = planned(parser, given)
    machine = environment.describe() | ({"spec": str(given.spec)} if given.spec else {})
    passes = {op: list(FILTERS["pass"][: 1 + it.differentiable]) for op, it in WORKLOADS.items()}
    record = Record(machine, passes)
    if given.resume and given.json.exists():
        record = Record.read(given.json).merged(record)
    record.save(given.json)

    print(record.heading())
    narrowed = given.check or given.peers_only or any(vars(given)[n] for n in ("op", *FILTERS))
    for name in given.section or (["speed"] if narrowed or given.spec else SECTIONS):
        section = importlib.import_module(f"sections.{name}")
        if name == "speed":
            for row in section.measure(plan, done=record.settled(plan.peers)):
                record.add(row)
                record.save(given.json)
        elif name not in record.tables:
            failures, rows = len(plan.failures), section.measure(plan)
            record.figures[name] = [asdict(row) for row in rows]
            record.tables[name] = section.markdown(rows)
            # A section with a failure is not saved, so that a resumed run meets it again.
            if len(plan.failures) > failures:
                print(f"\n{record.tables.pop(name)}", flush=True)
                continue
            record.save(given.json)
        print(f"\n{record.markdown(name)}", flush=True)
    return record, plan.failures


def planned(parser: argparse.ArgumentParser, given: argparse.Namespace) -> "Plan":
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
    return plan


def redraw(given: argparse.Namespace) -> Record:
    record = reduce(Record.merged, map(Record.read, given.saved))
    record.save(given.json)
    print(record.heading())
    for name in [*record.tables, *["speed"] * bool(record.speed)]:
        print(f"\n{record.markdown(name)}")
    return record


def draw(record: Record, path: Path | None) -> None:
    """The README's chart is drawn only from a whole run. One with a path of its own may be less."""
    rows, missing = compared(record.rows()), record.missing()
    if path is None and (missing or "spec" in record.machine):
        if 0 < len(missing) < len(rows):
            progress(f"no chart: {len(missing)} rows are missing, such as {' '.join(missing[0])}")
        return
    if not rows:
        raise RecordError("there is no comparison with a peer to draw")
    import chart

    chart.draw(rows, record.machine, len(missing), path or CHART)
    progress(f"wrote {path or CHART}")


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
    add("--json", type=Path, help="also write every figure to this file, as it is measured")
    add("--resume", action="store_true", help="measure only what that file lacks or has disturbed")
    add(
        "--from",
        dest="saved",
        nargs="+",
        type=Path,
        metavar="JSON",
        help="measure nothing, and print and draw these files' figures. Later ones win",
    )
    add("--chart", type=Path, help="draw even a partial run, here (default: docs/speed.svg)")
    return parser


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


if __name__ == "__main__":
    sys.exit(main())
