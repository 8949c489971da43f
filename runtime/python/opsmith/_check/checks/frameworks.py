"""Each framework's eager and traced calls must give what NumPy's do, values and gradients."""

import re
from collections.abc import Sequence
from typing import Any

from opsmith._check.arrays import EPSILON, arrays_in, coarsest, is_float
from opsmith._check.checks.compare import (
    require_evidence,
    require_same_gradients,
    require_same_results,
)
from opsmith._check.checks.gradients import random_upstream
from opsmith._check.checks.layouts import is_writable
from opsmith._check.drivers import Driver, load_driver
from opsmith._check.inputs import Case
from opsmith._check.subject import Subject, pull_back
from opsmith._check.verdict import NOT_APPLICABLE, OK, Unchecked, Verdict

_REFUSAL = re.compile(
    r"\w: ((?:its spec says `?unified: false|JAX cannot trace|Paddle's static graphs would lose)"
    r"(?:[^()\n]|\(.*?\))*)"
)
_NO_INPUT = re.compile(r"type error for op: data, dtype: (float8_\w+)")
_NO_COMPILER = re.compile(r"opsmith needs a C\+\+ compiler.*")


def check_framework(subject: Subject, cases: list[Case], name: str, traced: bool) -> Verdict:
    # With no tensor to tell, a call gives NumPy's arrays.
    cases = [case for case in cases if arrays_in(case.args)]
    if not any(case.kind == "plain" for case in cases):
        return NOT_APPLICABLE
    driver = load_driver(name)
    modes = driver.traced_modes if traced else [None]
    chosen = _choose(cases, traced)
    compared, refusal = _check_cases(subject, driver, chosen, modes, "")
    if refusal:
        return Verdict("refused", refusal)
    require_evidence(subject, compared)
    if not subject.signature.inplace:
        return OK

    twin = f"{subject.op.name}_"
    if not driver.writes_in_place:
        return Verdict("ok", f"{twin} is refused, as {name}'s arrays cannot be changed")
    writable = [case for case in chosen + cases if is_writable(subject, case)][:1]
    if not writable:
        return Verdict("ok", f"no input suited {twin}")
    _, refusal = _check_cases(subject, driver, writable, modes, "_")
    return Verdict("ok", f"{twin} is refused: {refusal}" if refusal else "")


def _check_cases(
    subject: Subject, driver: Driver, cases: list[Case], modes: Sequence[str | None], suffix: str
) -> tuple[int, str | None]:
    """Gives how many numbers were compared, and why a mode refused the op, if one did."""
    compared, refusal = 0, None
    for mode in modes:
        try:
            compared += sum(_check_case(subject, driver, case, mode, suffix) for case in cases)
        except Exception as error:
            if mode is None or not (refusal := _refusal(error)):
                raise
    return compared, refusal


def _check_case(subject: Subject, driver: Driver, case: Case, mode: str | None, suffix: str) -> int:
    subject.announce(subject.script(case.args, "op(*args)"))
    expected = subject.call(case.args)
    upstream = None
    if (
        subject.gradient()
        and case.is_steady
        and not suffix
        and (mode is None or driver.traces_fp8_gradients or "float8" not in coarsest(expected))
        and EPSILON[coarsest(case.args)] <= EPSILON["float32"]
    ):
        upstream = random_upstream(expected, subject.random("frameworks"))
        upstream = upstream if arrays_in(upstream) and any(map(is_float, case.args)) else None

    source = "in NumPy it is"
    script = subject.script(case.args).then(
        "from opsmith._check.drivers import load_driver",
        f"driver = load_driver({driver.name!r})",
        f"results, gradients = driver.run(ops.{subject.op.name}{suffix}, args, upstream, {mode!r})",
        *["[results] = results"] * (len(expected) == 1),
        upstream=upstream,
    )
    subject.announce(script)
    results, gradients = driver.run(subject.function(suffix), case.args, upstream, mode)
    compared = require_same_results(subject, case, results, expected, source, script)
    if upstream is not None:
        wanted = pull_back(subject.op, case.args, upstream)
        require_same_gradients(subject, case, gradients, wanted, source, script)
    return compared


def _choose(cases: list[Case], traced: bool) -> list[Case]:
    """Tracing is slow, so it gets only a small case in float32, and a larger one."""
    plain = [case for case in cases if case.kind == "plain"]
    by_dtypes = {name: [it for it in plain if _floats(it) == {name}] for name in EPSILON}
    first = (by_dtypes["float32"] or plain)[0]
    last = (by_dtypes["float64"] or by_dtypes["float32"] or plain)[-1]
    ends = [first] if first is last else [first, last]
    if traced:
        return ends
    unlike: dict[Any, Case] = {}
    for case in plain:
        unlike.setdefault(tuple(map(_nature, case.args)), case)
    return ends + list(unlike.values())[:8] + [it for it in cases if it.kind == "empty"][:2]


def _floats(case: Case) -> set[str]:
    return {arg.dtype.name for arg in case.args if is_float(arg)}


def _nature(arg: Any) -> Any:
    """Leaves out shapes and numbers."""
    return arg if arg is None or isinstance(arg, str | bool) else getattr(arg, "dtype", "number")


def _refusal(error: BaseException) -> str | None:
    """The message with which an adapter says that a tracer cannot express the op."""
    cause: BaseException | None = error
    while cause is not None:
        # A tracer may quote it, inside an error of its own.
        if found := _NO_COMPILER.search(str(cause)):
            raise Unchecked(found[0])
        if found := _REFUSAL.search(str(cause)):
            return found[1]
        if found := _NO_INPUT.search(str(cause)):
            return f"Paddle's static graphs take no input of {found[1]}"
        cause = cause.__cause__ or cause.__context__
    return None
