"""Each framework's eager and traced calls must give what NumPy's do, values and gradients."""

from itertools import islice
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
from opsmith._check.verdict import Failure, Unchecked, Verdict


def check_framework(subject: Subject, cases: list[Case], name: str, traced: bool) -> Verdict:
    driver = load_driver(name)
    compared = 0
    chosen = _choose(cases, traced)
    try:
        for mode in driver.traced_modes if traced else [None]:
            for case in chosen:
                compared += _check_case(subject, driver, case, mode)
            if subject.signature.inplace and driver.writes_in_place:
                for case in islice((it for it in chosen if is_writable(subject, it)), 1):
                    compared += _check_case(subject, driver, case, mode, "_")
    except Failure:
        raise
    except Exception as error:
        if refusal := _refusal(subject, error, traced):
            return Verdict("refused", refusal)
        raise
    require_evidence(subject, compared)
    if subject.signature.inplace and not driver.writes_in_place:
        return Verdict("ok", f"{name} has no {subject.op.name}_, as its arrays cannot be changed")
    return Verdict("ok")


def _check_case(
    subject: Subject, driver: Driver, case: Case, mode: str | None, suffix: str = ""
) -> int:
    subject.announce(subject.script(case.args, "op(*args)"))
    expected = subject.call(case.args)
    upstream = None
    is_steady = subject.is_steady(case.args)
    if (
        subject.gradient()
        and is_steady
        and not suffix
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
    """Tracing is slow, so it gets the two most unlike cases in the usual precision."""
    plain = [case for case in cases if case.kind == "plain"]
    usual = [case for case in plain if coarsest(case.args) == "float32"] or plain
    ends = [usual[0], plain[-1]] if usual[0] is not plain[-1] else usual[:1]
    if traced:
        return ends
    unlike: dict[Any, Case] = {}
    for case in plain:
        unlike.setdefault(tuple(map(_nature, case.args)), case)
    return ends + list(unlike.values())[:8] + [it for it in cases if it.kind == "empty"][:2]


def _nature(arg: Any) -> Any:
    """Leaves out shapes and numbers."""
    return arg if arg is None or isinstance(arg, str | bool) else getattr(arg, "dtype", "number")


def _refusal(subject: Subject, error: BaseException, traced: bool) -> str | None:
    """The message, if the docs say that a framework cannot express what the op needs."""
    signature = subject.signature
    is_special = not signature.unified or any(result.found_axes for result in signature.returns)
    cause: BaseException | None = error
    while cause is not None:
        for line in str(cause).splitlines():
            if traced and "C++ compiler" in line:
                raise Unchecked(line.strip())
            # A tracer may quote the message, inside an error of its own.
            if is_special and (start := line.find(f"{signature.name}: ")) >= 0:
                return line[start:].strip()
        cause = cause.__cause__ or cause.__context__
    return None
