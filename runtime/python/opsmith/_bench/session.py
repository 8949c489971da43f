"""Hands each op to the worker, and prints the table row by row."""

import argparse
from contextlib import closing

from opsmith._bench.measure import Measured, Timing, measure
from opsmith._bench.request import Request, requests
from opsmith._check.selection import choose, find_target, load_ops
from opsmith._check.subject import native_op
from opsmith._check.verdict import Verdict
from opsmith._check.worker import Worker, surviving_broken_pipes
from opsmith._signature import signature

_HEADER = ["op", "dtype", "pass", "time", "GB/s", "copy GB/s", "of copy", "call"]


def run_session(args: argparse.Namespace) -> int:
    target = find_target(args, seed=0, rtol=None)
    module, exported = load_ops(target)
    names = choose("op", args.op, exported)
    wanted = requests(args, [signature(native_op(module, name)) for name in names])
    timed = {request.op for request in wanted}
    remarks = [
        f"note: {op}: it takes no {' or '.join(args.dtype)}" for op in names if op not in timed
    ]

    with surviving_broken_pipes(), closing(Worker(target, args.timeout, verbose=False)) as worker:
        try:
            return _print_table(worker, wanted, remarks)
        except BrokenPipeError:
            return 1


def _print_table(worker: Worker, wanted: list[Request], remarks: list[str]) -> int:
    op_width = max(len(name) for name in ["op", *(request.op for request in wanted)])
    dtypes = [dtype for request in wanted for dtype in request.dtypes.values()]
    dtype_width = max(map(len, ["bfloat16", *dtypes]))

    def print_line(op: str, dtype: str, which_pass: str, *figures: str) -> None:
        numbers = "".join(f"{it:>11}" for it in figures[:-1])
        line = f"{op:{op_width}}  {dtype:{dtype_width}}  {which_pass:13}{numbers}  {figures[-1]}"
        print(line.rstrip(), flush=True)

    print_line(*_HEADER)
    threads, status = 0, 0
    for request in wanted:
        outcome: Measured | Verdict = worker.run(measure, request.op, request)
        if isinstance(outcome, Verdict):
            remarks.append(f"error: {request.op} was not timed: {outcome.detail}")
            status = 1
            continue
        for timing in outcome.timings:
            print_line(
                request.op, outcome.dtype, timing.which_pass, *_figures(timing), outcome.call
            )
        remarks += [f"note: {request.op}: {note}" for note in outcome.notes]
        threads = outcome.threads
    if threads:
        remarks.append(f"NumPy arrays, {threads} {'thread' if threads == 1 else 'threads'}")
    print("", *dict.fromkeys(remarks), sep="\n", flush=True)
    return status


def _figures(timing: Timing) -> list[str]:
    rates = (timing.traffic / seconds / 1e9 for seconds in (timing.seconds, timing.copy_seconds))
    share = timing.copy_seconds / timing.seconds
    return [_duration(timing.seconds), *map(_three_digits, rates), f"{share:.0%}"]


def _duration(seconds: float) -> str:
    unit, scale = ("us", 1e6) if seconds < 1e-3 else ("ms", 1e3) if seconds < 1 else ("s", 1)
    return f"{_three_digits(seconds * scale)} {unit}"


def _three_digits(value: float) -> str:
    return f"{value:.{2 if value < 10 else 1 if value < 100 else 0}f}"
