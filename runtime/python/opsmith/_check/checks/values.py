"""Plain calls: that they run, change nothing, repeat, and give the formula's values."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from opsmith._check.arrays import Values, element, is_same, map_arrays
from opsmith._check.checks.compare import Comparison, allowance
from opsmith._check.inputs import Case, Cases
from opsmith._check.script import Script
from opsmith._check.subject import KERNEL_ERRORS, Subject
from opsmith._check.verdict import NOT_APPLICABLE, OK, Failure, Unchecked, Verdict, describe


def check_calls(subject: Subject, found: Cases) -> Verdict:
    for case in found.cases:
        _call_twice(subject, case)
    return Verdict("ok", "; ".join(found.notes))


def check_formula(subject: Subject, cases: list[Case]) -> Verdict:
    compared = dict.fromkeys(subject.op.return_names, 0)
    for case in cases:
        subject.announce(subject.script(case.args, "op(*args)"))
        for name, count in _compare_with_formula(subject, case, subject.call(case.args)).items():
            compared[name] += count
    if not any(case.expected for case in cases):
        raise Unchecked("its calls are too large to interpret")
    for name, count in compared.items():
        if count == 0:
            raise Unchecked(f"{name} was always empty, NaN, or at the mercy of rounding")
    return OK


def check_sizes(subject: Subject, found: Cases) -> Verdict:
    if not found.cases:
        if subject.signature.sizes or any(it.tensor.batched for it in subject.signature.returns):
            raise Unchecked("no valid input of another size was found")
        return NOT_APPLICABLE
    for case in found.cases:
        _compare_with_formula(subject, case, _call_twice(subject, case))
    return Verdict("ok", "; ".join(found.notes))


def leaves_alone(
    subject: Subject, args: Values, script: Script, call: Callable[[], Values]
) -> Values:
    """Makes the call that the last line of `script` makes. It must change none of `args`."""
    before = map_arrays(np.copy, args)
    subject.announce(script)
    results = call()
    for at, (old, new) in enumerate(zip(before, args, strict=True)):
        if isinstance(old, np.ndarray) and old.tobytes() != new.tobytes():
            *setup, calling = script.lines
            shown = replace(script, lines=tuple(setup)).then(
                f"before = args[{at}].tobytes()", calling, f"assert args[{at}].tobytes() == before"
            )
            raise Failure(f"the call changed its argument {subject.op.arg_names[at]}", shown)
    return results


def _call_twice(subject: Subject, case: Case) -> Values:
    args = map_arrays(np.copy, case.args)
    script = subject.script(case.args, "results = op(*args)")
    try:
        first = leaves_alone(subject, args, script, lambda: subject.call(args))
    except KERNEL_ERRORS as error:
        advice = "If the op is not meant for such calls, say so in `requires`, or give it samples"
        raise Failure(f"{describe(error)}\n{advice}") from None
    if not subject.signature.unified:
        return first
    for at, (one, other) in enumerate(zip(first, subject.call(args), strict=True)):
        if is_same(one, other):
            continue
        name = subject.op.return_names[at]
        if one.shape == other.shape:
            name = element(name, np.argwhere(one != other)[0])
        sides = subject.result_in("results", at), subject.result_in("op(*args)", at)
        raise Failure(
            f"the same call gave two values for {name}. If the kernel is meant to keep state, "
            "give the op `unified: false`",
            script.then(f"np.testing.assert_array_equal({', '.join(sides)})"),
        )
    return first


def _compare_with_formula(subject: Subject, case: Case, results: Values) -> dict[str, int]:
    """Gives how many numbers of each result were compared."""
    compared = {}
    script = subject.script(case.args, "results = op(*args)")
    for at, expected in enumerate(case.expected.results if case.expected else ()):
        name, actual = subject.op.return_names[at], results[at]
        sides = Comparison(name, "the formula gives", script, subject.result_in("results", at))
        if (actual is None) != (expected is None):
            found, wanted = ("None" if it is None else "a tensor" for it in (actual, expected))
            line = f"assert ({sides.expression} is None) == {expected is None}"
            raise Failure(f"{name} is {found}, but the formula gives {wanted}", script.then(line))
        if expected is not None:
            allowed = allowance(subject, case, at, expected.values, actual.dtype.name)
            compared[name] = sides.require(actual, expected.values, allowed)
    return compared
