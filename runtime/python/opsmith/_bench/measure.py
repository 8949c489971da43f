"""Settles on one call of an op, and times it. This runs in a worker."""

import time
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import Any, NamedTuple

import numpy as np

import opsmith
from opsmith._bench.calls import Rung, ladder
from opsmith._bench.clock import Copier, in_turns, keep_pages
from opsmith._bench.request import Request
from opsmith._check.arrays import Values, arrays_in, is_float
from opsmith._check.subject import KERNEL_ERRORS, Subject, as_tuple, gradient_args
from opsmith._check.verdict import Unchecked
from opsmith._gradient import gradient_plan

_LONG_SECONDS = 0.1
"""Sizes stop growing once a call takes this long."""
_ADVICE = "See --size, --attr and --samples"


class Timing(NamedTuple):
    which_pass: str
    seconds: float
    traffic: int
    """The bytes moved if each pass reads its inputs once and writes its outputs once."""
    copy_seconds: float


class Measured(NamedTuple):
    dtype: str
    call: str
    timings: list[Timing]
    threads: int
    notes: list[str]


class _Pass(NamedTuple):
    run: Callable[[], object]
    traffic: int


class _Call(NamedTuple):
    label: str
    dtype: str
    passes: dict[str, _Pass]
    is_finite: bool


def measure(subject: Subject, request: Request) -> Measured:
    keep_pages()
    if request.threads:
        opsmith.set_num_threads(request.threads)
    call, notes = _climb(subject, ladder(subject, request))
    if not call.is_finite:
        notes.append("some results are not finite, which may change the time")
    timings, threads = [], opsmith.get_num_threads()
    for name, (run, traffic) in call.passes.items():
        with closing(Copier(traffic // 2, threads)) as copier:
            seconds, *copies = in_turns([run, *copier.ways()], lambda: _show_life(subject))
        timings.append(Timing(name, seconds, traffic, min(copies)))
    return Measured(call.dtype, call.label, timings, threads, notes)


def _climb(subject: Subject, rungs: Sequence[Rung]) -> tuple[_Call, list[str]]:
    """The largest call, unless one on the way is slow or is refused."""
    reached: _Call | None = None
    # Making up large arguments takes longer than most calls, so every other rung is left out.
    for rung in rungs[(len(rungs) - 1) % 2 :: 2]:
        if reached and all(_is_long(reached) for _ in range(2)):
            return reached, [f"its sizes stopped growing when a call took {_LONG_SECONDS:g} s"]
        try:
            reached = _best_call(subject, rung)
        except KERNEL_ERRORS as error:
            refusal = f"with {rung.label or 'these arguments'}: {error}"
            if reached is None:
                raise Unchecked(f"{refusal}. {_ADVICE}") from None
            return reached, [f"its sizes stopped growing, since {refusal}"]
    assert reached is not None
    return reached, []


def _is_long(call: _Call) -> bool:
    start = time.perf_counter()
    [*call.passes.values()][-1].run()
    return time.perf_counter() - start > _LONG_SECONDS


def _best_call(subject: Subject, rung: Rung) -> _Call:
    """The first whose results are finite, or else the first that is not refused."""
    best, refusals = None, []
    for make in rung.ways:
        try:
            call = _prepare(subject, rung.label, make())
        except KERNEL_ERRORS as error:
            refusals.append(error)
            continue
        if call.is_finite:
            return call
        best = best or call
    if best is None:
        raise refusals[0]
    return best


def _prepare(subject: Subject, label: str, args: Values) -> _Call:
    _show_life(subject)
    op, results = subject.function(), subject.call(args)
    passes = {"forward": _Pass(lambda: op(*args), _bytes(*args, *results))}
    has_floats = any(map(is_float, args)) and any(map(is_float, results))
    if has_floats and subject.op.grad_order and gradient_plan(subject.op):
        rng = subject.random("upstream")
        upstream = [
            np.asarray(rng.random(it.shape, np.float32) - 0.5, it.dtype) if is_float(it) else None
            for it in results
        ]

        def both() -> Values:
            return as_tuple(opsmith.vjp(op, *args)[1](*upstream))

        read = gradient_args(subject.op, args, upstream)[0]
        passes["with gradient"] = _Pass(both, _bytes(*args, *results, *read, *both()))
    tensors = arrays_in((*args, *results))
    dtype = next(filter(is_float, tensors), tensors[0]).dtype.name
    return _Call(label, dtype, passes, all(np.isfinite(it).all() for it in results if is_float(it)))


def _show_life(subject: Subject) -> None:
    """Starts the worker's timeout again. It sends no arguments, as they are large."""
    subject.announce(subject.script(()))


def _bytes(*values: Any) -> int:
    return sum(array.nbytes for array in arrays_in(values))
