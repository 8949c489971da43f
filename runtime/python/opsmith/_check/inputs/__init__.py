"""Valid inputs for an op: made up from its signature, or grown from the user's samples."""

from opsmith._check.arrays import is_same
from opsmith._check.inputs import invent, samples
from opsmith._check.inputs.case import Case, Cases
from opsmith._check.subject import KERNEL_ERRORS, Subject

__all__ = ["Case", "Cases", "ordinary_cases", "size_cases"]


def ordinary_cases(subject: Subject) -> Cases:
    """Small calls that cover the dtypes, the options and the ways to broadcast."""
    given = samples.samples_of(subject)
    found = samples.ordinary_cases(subject, given) if given else invent.ordinary(subject)
    is_steady = subject.signature.unified or all(_repeats(subject, it) for it in found.cases)
    return _finish(found, is_steady)


def size_cases(subject: Subject, ordinary: Cases) -> Cases:
    """Empty, ragged and long calls."""
    if ordinary.domains is None:
        found = samples.size_cases(subject, ordinary.cases)
    else:
        found = invent.sized(subject, ordinary.domains)
    return _finish(found, ordinary.cases[0].is_steady)


def _repeats(subject: Subject, case: Case) -> bool:
    subject.announce(subject.script(case.args, "op(*args)"))
    try:
        return all(map(is_same, subject.call(case.args), subject.call(case.args)))
    except KERNEL_ERRORS:
        return False


def _finish(found: Cases, is_steady: bool) -> Cases:
    """The smallest come first, so that a failure has a short reproduction."""
    cases = sorted(found.cases, key=lambda case: case.elements)
    return found._replace(cases=[case._replace(is_steady=is_steady) for case in cases])
