"""One call to check, and the trial that finds whether it is valid."""

from typing import Literal, NamedTuple

import numpy as np

from opsmith._check.arrays import Array, Values, arrays_in, map_arrays, wide
from opsmith._check.formula import Interpreted
from opsmith._check.inputs.domains import Domain
from opsmith._check.subject import KERNEL_ERRORS, Subject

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
    is_steady: bool = True
    """Whether the op gives the same results again, which `unified: false` does not promise."""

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


class OutOfReach(Invalid):
    """No such call exists, or it would take too long. The user has nothing to mend."""


class Declined(Invalid):
    """The kernel did not take them."""

    def __init__(self, error: Exception, case: Case) -> None:
        super().__init__(str(error))
        self.case = case
        self.is_fault = any(f": the kernel {it}" in str(error) for it in ("panicked", "gave"))
        """Whether it panicked or gave a wrong shape, as against returning an error."""

    @property
    def may_be_a_bug(self) -> bool:
        """An error that is returned on purpose is none, unless the formula has an answer."""
        return self.is_fault or (self.case.expected is not None and self.case.finite == 1)


def try_case(subject: Subject, args: Values, kind: Kind, max_steps: int = MOST_STEPS) -> Case:
    """Raises `Invalid` if the formula raises, or if a hand-written kernel does."""
    case = _interpret(subject, args, kind, max_steps)
    if case.expected and not subject.has_kernel:
        return case
    subject.announce(subject.script(args, "op(*args)"))
    try:
        results = subject.call(map_arrays(np.copy, args))
    except KERNEL_ERRORS as error:
        declined = Declined(error, case)
        # A fault where the formula has an answer is surely a bug, for a check to report.
        if declined.is_fault and case.finite == 1:
            return case
        raise declined from None
    return case if case.expected else case._replace(finite=_finite_share(arrays_in(results)))


def _interpret(subject: Subject, args: Values, kind: Kind, max_steps: int) -> Case:
    if subject.formula is None:
        return Case(args, kind, None, 0.0)
    try:
        expected = subject.formula.run(args, max_steps)
    except ValueError as error:
        raise (OutOfReach if kind in ("empty", "sized") else Invalid)(str(error)) from None
    if expected is None and max_steps < MOST_STEPS:
        raise OutOfReach("the call is too large to interpret")
    if expected is None:
        return Case(args, kind, None, 0.0)
    return Case(args, kind, expected, _finite_share([it.values for it in expected.results if it]))


def _finite_share(results: list[Array]) -> float:
    finite = sum(int(np.isfinite(wide(result)).sum()) for result in results)
    total = sum(result.size for result in results)
    return finite / total if total else 1.0
