"""Valid inputs for an op: made up from its signature, or grown from the user's samples."""

from opsmith._check.inputs import invent, samples
from opsmith._check.inputs.case import Case, Cases
from opsmith._check.subject import Subject

__all__ = ["Case", "Cases", "ordinary_cases", "size_cases"]


def ordinary_cases(subject: Subject) -> Cases:
    """Small calls that cover the dtypes, the options and the ways to broadcast."""
    given = samples.samples_of(subject)
    return _in_order(samples.ordinary_cases(subject, given) if given else invent.ordinary(subject))


def size_cases(subject: Subject, ordinary: Cases) -> Cases:
    """Empty, ragged and long calls."""
    if ordinary.domains is None:
        return _in_order(samples.size_cases(subject, ordinary.cases))
    return _in_order(invent.sized(subject, ordinary.domains))


def _in_order(found: Cases) -> Cases:
    """The smallest come first, so that a failure has a short reproduction."""
    return found._replace(cases=sorted(found.cases, key=lambda case: case.elements))
