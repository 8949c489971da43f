"""Plans the checks of each op, and hands them to the workers."""

import argparse
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from importlib.util import find_spec
from typing import Any

from opsmith._check import CHECKS, FRAMEWORKS, checks, inputs
from opsmith._check.report import Report
from opsmith._check.selection import choose, find_target, load_ops
from opsmith._check.subject import native_op
from opsmith._check.verdict import NOT_APPLICABLE, Verdict
from opsmith._check.worker import Worker, surviving_broken_pipes
from opsmith._native import Op, Reference

Row = dict[str, Verdict]

_COMPILE_TIMEOUTS = 5
"""How many times longer a framework may take, since it compiles."""


def run_session(args: argparse.Namespace) -> int:
    target = find_target(args, args.seed, args.rtol)
    reference = Reference(target.specs)
    frameworks = _choose_frameworks(args.framework)
    module, exported = load_ops(target)
    names = choose("op", args.op, exported)
    columns = [*CHECKS, *(check for name in frameworks for check in (name, FRAMEWORKS[name]))]
    skipped = _skipped_cells(args.skip or [], exported)

    report = Report(target, names, columns)
    with surviving_broken_pipes(), ExitStack() as stack:
        workers = {}
        for name in ("numpy", *frameworks):
            timeout = args.timeout * (1 if name == "numpy" else _COMPILE_TIMEOUTS)
            workers[name] = stack.enter_context(closing(Worker(target, timeout, args.verbose)))
        for name in names:
            row = {column: Verdict("skipped") for column in columns if (name, column) in skipped}
            row |= dict.fromkeys(_needless(native_op(module, name), reference), NOT_APPLICABLE)
            _fill_row(row, name, columns, workers)
            if row["calls"].status == "ok" and reference.has_cuda_kernel(name):
                notes = row["calls"].detail, "its CUDA kernel was not run"
                row["calls"] = Verdict("ok", "; ".join(filter(None, notes)))
            try:
                report.add(name, row)
            except BrokenPipeError:
                return 1
    return report.finish(args.strict)


def _fill_row(row: Row, op: str, columns: list[str], workers: dict[str, Worker]) -> None:
    def check(worker: str, column: str, job: Callable[..., Verdict], *args: Any) -> None:
        if column not in row:
            row[column] = workers[worker].run(job, op, *args)

    def give_up(reason: str) -> None:
        for column in columns:
            row.setdefault(column, Verdict("unchecked", reason))

    if all(column in row for column in columns):
        return
    found = workers["numpy"].run(inputs.ordinary_cases, op)
    if isinstance(found, Verdict):
        row["calls"] = found
        return give_up(found.detail if found.status == "unchecked" else "`calls` failed")
    check("numpy", "calls", checks.check_calls, found)
    if row["calls"].status in ("FAIL", "unchecked"):
        return give_up("`calls` failed" if row["calls"].status == "FAIL" else row["calls"].detail)
    check("numpy", "formula", checks.check_formula, found.cases)

    sized = []
    if "sizes" not in row:
        made = workers["numpy"].run(inputs.size_cases, op, found)
        if isinstance(made, Verdict):
            row["sizes"] = made
        else:
            check("numpy", "sizes", checks.check_sizes, made)
            sized = made.cases if row["sizes"].status == "ok" else []
    check("numpy", "layouts", checks.check_layouts, found.cases)
    check("numpy", "inplace", checks.check_in_place, found.cases + sized)
    check("numpy", "grad", checks.check_gradient, found.cases + sized)
    check("numpy", "grad2", checks.check_second_order, found.cases)

    def check_framework(name: str) -> None:
        empty = [case for case in sized if case.kind == "empty"]
        for column, traced in ((name, False), (FRAMEWORKS[name], True)):
            check(name, column, checks.check_framework, found.cases + empty, name, traced)

    with ThreadPoolExecutor() as pool:
        list(pool.map(check_framework, FRAMEWORKS.keys() & workers.keys()))


def _needless(op: Op, reference: Reference) -> Iterable[str]:
    if reference.formula(op.name) is None:
        yield "formula"
    if op.twin() is None:
        yield "inplace"
    gradient = op.gradient()
    if gradient is None:
        yield "grad"
    if gradient is None or op.grad_order < 2 or gradient[0].gradient() is None:
        yield "grad2"


def _choose_frameworks(wanted: list[str] | None) -> list[str]:
    installed = [name for name in FRAMEWORKS if find_spec(name)]
    if wanted is None:
        return installed
    chosen = [it for it in choose("framework", wanted, ["numpy", *FRAMEWORKS]) if it != "numpy"]
    for name in chosen:
        if name not in installed:
            raise LookupError(f"{name} is not installed")
    return chosen


def _skipped_cells(cells: list[str], ops: list[str]) -> set[tuple[str, str]]:
    columns = [*CHECKS, *FRAMEWORKS, *FRAMEWORKS.values()]
    skipped = set()
    for cell in cells:
        op, _, column = cell.rpartition(":")
        choose("check", [column], columns)
        skipped |= {(name, column) for name in choose("op", [op] if op else None, ops)}
    return skipped
