"""When two results count as equal."""

from typing import NamedTuple

import numpy as np

from opsmith._check.arrays import (
    EPSILON,
    Array,
    Values,
    coarsest,
    element,
    is_float,
    magnitude,
    wide,
)
from opsmith._check.inputs import Case
from opsmith._check.script import Script, literal
from opsmith._check.subject import Subject
from opsmith._check.verdict import Failure, Unchecked

_LEEWAY = {"float64": 1e-9, "float32": 3e-5}
"""The relative error of a right result that is computed by another method than the formula's."""
_LEEWAY |= {name: 4 * EPSILON[name] for name in ("float16", "bfloat16")}
# No kernel computes in fp8, so only its last rounding can differ.
_LEEWAY |= {name: EPSILON[name] for name in ("float8_e4m3fn", "float8_e5m2")}

UNSTEADY = "it runs, but its results change from call to call, so none can be compared"

_BOUNDS = 4
"""How many times the formula's own rounding errors a result may have."""


class Comparison(NamedTuple):
    """How a failure names the two sides."""

    name: str
    source: str
    """Says where the expected value is from, as in "the formula gives"."""
    script: Script
    expression: str
    """What gives the actual value, in the script."""

    def require(self, actual: Array, expected: Array, allowed: Array | float) -> int:
        """Gives how many numbers were compared. An infinite allowance excuses an element."""
        if actual.shape != expected.shape:
            message = f"{self.name} has shape {actual.shape}, but {self.source} {expected.shape}"
            line = f"assert {self.expression}.shape == {expected.shape}"
            raise Failure(message, self.script.then(line))
        actual, expected = wide(actual), wide(expected)
        allowed = np.broadcast_to(allowed, actual.shape)
        is_judged = np.isfinite(allowed)
        is_right = (actual == expected) | (np.isnan(actual) & np.isnan(expected))
        if is_float(actual):
            is_right |= np.abs(actual - expected) <= allowed
        wrong = np.argwhere(is_judged & ~is_right)
        if len(wrong) == 0:
            return int((is_judged & ~np.isnan(expected)).sum())
        at = tuple(wrong[0])
        found, wanted = actual[at].item(), expected[at].item()
        # Two large integers may differ only in their last digit.
        form = ".12g" if is_float(actual) else ""
        message = f"{element(self.name, at)} is {found:{form}}, but {self.source} {wanted:{form}}"
        message += f" ({len(wrong)} of {actual.size} differ)"
        line = assertion(element(self.expression, at), wanted, allowed[at])
        raise Failure(message, self.script.then(line))


def assertion(expression: str, wanted: float, allowed: float) -> str:
    if isinstance(wanted, int):
        return f"np.testing.assert_equal(int({expression}), {wanted})"
    limits = f"rtol=0, atol={allowed:.2g}"
    return f"np.testing.assert_allclose(float({expression}), {literal(wanted)}, {limits})"


def allowance(subject: Subject, case: Case, position: int, expected: Array, dtype: str) -> Array:
    """How far each element of a result, which has `dtype`, may be from `expected`."""
    bounded = case.expected and case.expected.results[position]
    rounding = _BOUNDS * bounded.errors if bounded else np.zeros(expected.shape)
    if dtype not in EPSILON or (bounded and not subject.has_kernel):
        return rounding
    values = np.abs(wide(expected))
    finite = values[np.isfinite(values)]
    typical = float(np.median(finite)) if finite.size else 0.0
    precision = coarsest([*case.args, np.zeros((), dtype)])
    if EPSILON[precision] > EPSILON["float32"]:
        # A kernel may compute in half precision, where what cancels leaves the inputs' errors.
        typical = max(typical, *(magnitude(arg) for arg in case.args if is_float(arg)), 0.0)
    relative = max(_LEEWAY[precision], subject.target.rtol or 0)
    return np.asarray(rounding + relative * (np.where(np.isfinite(values), values, 0) + typical))


def require_same_results(
    subject: Subject, case: Case, actual: Values, expected: Values, source: str, script: Script
) -> int:
    """Two ways to make one call must agree. The script has put the first one's in `results`."""
    compared = 0
    for at, (result, found, wanted) in enumerate(
        zip(subject.signature.returns, actual, expected, strict=True)
    ):
        sides = Comparison(result.name, source, script, subject.result_in("results", at))
        if require_same_type(sides, found, wanted) and case.is_steady:
            allowed = allowance(subject, case, at, wanted, wanted.dtype.name)
            compared += sides.require(found, wanted, allowed)
    return compared


def require_same_gradients(
    subject: Subject, case: Case, actual: Values, expected: Values, source: str, script: Script
) -> None:
    """The script has put the first in `gradients`, by the arguments' positions."""
    scale = max((magnitude(it) for it in expected if it is not None), default=0.0)
    relative = 32 * _LEEWAY[coarsest(case.args)]
    for at, (arg, found, wanted) in enumerate(
        zip(subject.signature.args, actual, expected, strict=True)
    ):
        sides = Comparison(f"grad_{arg.name}", source, script, f"gradients[{at}]")
        if require_same_type(sides, found, wanted):
            sides.require(found, wanted, relative * (np.nan_to_num(np.abs(wide(wanted))) + scale))


def require_evidence(subject: Subject, compared: int) -> None:
    if compared == 0:
        is_unified = subject.signature.unified
        raise Unchecked("there was no number to compare" if is_unified else UNSTEADY)


def require_same_type(sides: Comparison, actual: Array | None, expected: Array | None) -> bool:
    """Gives whether there are values to compare."""
    found, wanted = (None if it is None else it.dtype.name for it in (actual, expected))
    if found != wanted:
        line = f"assert getattr({sides.expression}, 'dtype', None) == {wanted!r}"
        message = f"{sides.name} is {found}, but {sides.source} {wanted}"
        raise Failure(message, sides.script.then(line))
    return found is not None
