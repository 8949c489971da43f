"""One call to check, and the trial that finds whether it is valid."""

from typing import Literal, NamedTuple

import numpy as np

from opsmith._check.arrays import Array, Values, arrays_in, map_arrays, wide
from opsmith._check.formula import Interpreted
from opsmith._check.inputs.domains import Domain
from opsmith._check.subject import Subject

Kind = Literal["plain", "scaled", "ties", "empty", "sized"]

MOST_STEPS = 20_000_000
"""What the interpreter may spend on a case: about a second."""


class Case(NamedTuple):
    args: Values
    kind: Kind
    expected: Interpreted | None
    """None with no formula, or if the call is too large to interpret."""
    finite: float
    """The share of the results that are finite."""

    @property
    def elements(self) -> int:
        return sum(array.size for array in arrays_in(self.args))


class Cases(NamedTuple):
    cases: list[Case]
    notes: list[str]
    """What they leave out."""
    domains: dict[int, list[Domain]] | None = None
    """What suits each tensor argument, with the surest first. None for the user's samples."""


class Invalid(Exception):
    """The op does not take these arguments."""


class Panicked(Invalid):
    """That is so, or the kernel has a bug."""


def try_case(subject: Subject, args: Values, kind: Kind, max_steps: int = MOST_STEPS) -> Case:
    """The formula decides, where there is one, so that a kernel cannot excuse itself."""
    if subject.formula is not None:
        try:
            expected = subject.formula.run(args, max_steps)
        except ValueError as error:
            raise Invalid(str(error)) from None
        if expected is not None:
            values = [result.values for result in expected.results if result]
            return Case(args, kind, expected, _finite_share(values))
        if max_steps < MOST_STEPS:
            raise Invalid("the call is too large to interpret")
    subject.announce(subject.script(args, "op(*args)"))
    try:
        results = subject.call(map_arrays(np.copy, args))
    except (ArithmeticError, IndexError, RuntimeError, ValueError) as error:
        raise (Panicked if is_panic(error) else Invalid)(str(error)) from None
    return Case(args, kind, None, _finite_share(arrays_in(results)))


def is_panic(error: Exception) -> bool:
    return "panicked" in str(error)


def _finite_share(results: list[Array]) -> float:
    finite = sum(int(np.isfinite(wide(result)).sum()) for result in results)
    total = sum(result.size for result in results)
    return finite / total if total else 1.0
