"""Gradients against finite differences.

With a formula, the interpreter takes the differences. It holds branches, ties, roundings and
`stop_gradient` as they are at the point, which is how the language defines a gradient.
"""

from collections import Counter

import numpy as np
from numpy.random import Generator

from opsmith._check.arrays import EPSILON, Array, Values, coarsest, element, is_float, wide
from opsmith._check.checks.compare import UNSTEADY, assertion, require_same_gradients
from opsmith._check.checks.probe import Outcome, Point, direction, shaken
from opsmith._check.checks.values import leaves_alone
from opsmith._check.inputs import Case
from opsmith._check.inputs.case import Invalid, try_case
from opsmith._check.script import Script
from opsmith._check.subject import KERNEL_ERRORS, Subject, gradient_args, pull_back
from opsmith._check.verdict import OK, Failure, Unchecked, Verdict

_MOST_STEPS = 400_000
"""Of a call whose differences the interpreter takes. One difference costs it seven calls."""


def check_gradient(subject: Subject, cases: list[Case]) -> Verdict:
    rng = subject.random("gradient")
    right: Counter[int] = Counter()
    present = set()
    finest = min(EPSILON[coarsest(case.args)] for case in cases)
    for number, case in enumerate(cases):
        if case.finite < 1 and case.kind in ("empty", "sized"):
            continue
        subject.announce(subject.script(case.args, "op(*args)"))
        if not case.is_steady:
            raise Unchecked(UNSTEADY)
        upstream = random_upstream(subject.call(case.args), rng, drop_some=number % 4 == 3)
        script = gradient_script(subject, case.args, upstream)
        _check_call(subject, case, upstream, script)
        present |= {at for at, arg in enumerate(case.args) if is_float(arg) and arg.size}
        # At a tie, any of several gradients is right. Half precision is a last resort.
        if case.kind != "ties" and EPSILON[coarsest(case.args)] <= max(finest, EPSILON["float32"]):
            right.update(_check_slopes(subject, case, upstream, script, rng))
    if doubtful := [subject.op.arg_names[at] for at in sorted(present) if right[at] < 2]:
        raise Unchecked(f"no finite difference settled for {' or '.join(doubtful)}")
    if not present:
        raise Unchecked("no input had a float to move")
    return OK


def check_second_order(subject: Subject, cases: list[Case]) -> Verdict:
    """The second derivative is the gradient of the gradient op, so that is checked as any op is."""
    rng, gradient = subject.random("second order"), subject.gradient()
    assert gradient is not None
    own = []
    for case in cases:
        if (
            case.kind in ("plain", "scaled")
            and len({it.dtype for it in case.args if is_float(it)}) == 1
        ):
            subject.announce(subject.script(case.args, "op(*args)"))
            upstream = random_upstream(subject.call(case.args), rng)
            args, _ = gradient_args(subject.op, case.args, upstream)
            try:
                own.append(try_case(gradient, args, case.kind)._replace(is_steady=case.is_steady))
            except Invalid:
                continue
    if not own:
        raise Unchecked(f"{gradient.op.name} took none of the inputs")
    return check_gradient(gradient, own)


def random_upstream(results: Values, rng: Generator, drop_some: bool = False) -> Values:
    """None for an integer result, and zero where a result is not finite."""
    upstream = []
    for result in results:
        weights = None
        if is_float(result):
            values = rng.choice([-1, 1], result.shape) * rng.uniform(0.3, 2, result.shape)
            weights = np.where(np.isfinite(wide(result)), values.round(2), 0).astype(result.dtype)
        upstream.append(weights)
    used = [at for at, weights in enumerate(upstream) if weights is not None]
    if drop_some and len(used) > 1:
        upstream[rng.choice(used)] = None
    return tuple(upstream)


def gradient_script(subject: Subject, args: Values, upstream: Values) -> Script:
    return subject.script(args).then(*subject.pull_back_lines(), upstream=upstream)


def _check_call(subject: Subject, case: Case, upstream: Values, script: Script) -> None:
    """A gradient must not change the arguments, or depend on which other gradients are wanted."""
    args, op = case.args, subject.op
    together = leaves_alone(subject, args, script, lambda: pull_back(op, args, upstream))
    floats = [at for at, arg in enumerate(args) if is_float(arg)]
    for at in floats if len(floats) > 1 and case.kind == "plain" else ():
        alone = subject.script(args).then(*subject.pull_back_lines(only=at), upstream=upstream)
        subject.announce(alone)
        expected = tuple(it if other == at else None for other, it in enumerate(together))
        found = pull_back(op, args, upstream, only=at)
        source = "when all gradients are asked for, it is"
        require_same_gradients(subject, case, found, expected, source, alone)


def _check_slopes(
    subject: Subject, case: Case, upstream: Values, script: Script, rng: Generator
) -> list[int]:
    """Gives an argument's position for each slope that its gradient matched."""
    by_formula = case.expected is not None and case.expected.steps <= _MOST_STEPS
    if not by_formula and subject.formula and subject.formula.mentions("stop_gradient"):
        return []
    if not any(weights is not None for weights in upstream):
        return []
    subject.announce(script)
    point = Point(subject, case.args, upstream, by_formula, rng)
    right = []
    for at, arg in enumerate(case.args):
        if not is_float(arg) or arg.size == 0:
            continue
        whole = direction(arg, rng)
        # All elements at once miss nothing. Single ones are sharper, and meet fewer kinks.
        places = {0, arg.size - 1, *rng.integers(arg.size, size=2)}
        is_rough = not by_formula or arg.dtype.name != "float64"
        singles = [_only(whole, [place]) for place in sorted(places)] if is_rough else []
        for along in [whole, *singles[: 4 * (arg.size > 1)]]:
            outcome = point.probe(at, along)
            if outcome.status == "right":
                right.append(at)
            elif outcome.status == "wrong" and _is_wrong_nearby(point, at, along, rng):
                raise _failure(point, at, along, outcome, script)
    return right


def _is_wrong_nearby(point: Point, position: int, along: Array, rng: Generator) -> bool:
    """A kink is at one place only, whereas a wrong gradient is also wrong a little way off."""
    statuses = []
    for amount in (0.01, 0.003, 0.001, 0.01):
        args = shaken(point.args, max(amount, 4 * EPSILON[coarsest(point.args)]), rng)
        try:
            nearby = Point(point.subject, args, point.upstream, point.by_formula, rng)
            statuses.append(nearby.probe(position, along).status)
        except KERNEL_ERRORS:
            continue
    return statuses.count("wrong") * 2 >= len(statuses)


def _failure(
    point: Point, position: int, along: Array, outcome: Outcome, script: Script
) -> Failure:
    """Halves the elements that move, for as long as the fault stays among them."""
    while len(places := np.flatnonzero(along)) > 1:
        for half in np.array_split(places, 2):
            if (narrower := point.probe(position, _only(along, half))).status == "wrong":
                along, outcome = _only(along, half), narrower
                break
        else:
            break
    name, expression = f"grad_{point.subject.op.arg_names[position]}", f"gradients[{position}]"
    if len(places) == 1:
        at, length = np.unravel_index(places[0], along.shape), float(along.flat[places[0]])
        name, expression = element(name, at), element(expression, at)
    else:
        name, expression, length = f"{name} along a direction", f"np.sum({expression} * along)", 1.0
        script = script.then(along=along)
    found, expected = outcome.found / length, outcome.expected / length
    message = f"{name} is {found + 0:.9g}, but finite differences give {expected + 0:.9g}"
    if point.subject.op.name.startswith("_"):
        message = f"in the gradient of {point.subject.op.name}, {message}"
    return Failure(
        message, script.then(assertion(expression, expected, outcome.allowed / abs(length)))
    )


def _only(along: Array, places: "Array | list[int]") -> Array:
    kept = np.zeros(along.shape)
    kept.flat[places] = along.flat[places]
    return kept
