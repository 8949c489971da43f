"""Finds which values suit each tensor argument, by trying them."""

from collections.abc import Iterator
from itertools import islice

from numpy.random import Generator

from opsmith._check.inputs.case import Case, Declined, Invalid, try_case
from opsmith._check.inputs.domains import FLOATS, INTEGERS, SAFE_INTEGERS, Domain
from opsmith._check.inputs.draft import Draft, Wish
from opsmith._check.inputs.sizes import axes_of, pick
from opsmith._check.subject import Subject
from opsmith._check.verdict import Failure, Unchecked
from opsmith._signature import TensorType

Domains = dict[int, list[Domain]]

_MOST_TRIALS = 150
_ADVICE = "Give the op sample inputs: see --samples"


def find_domains(subject: Subject, rng: Generator) -> tuple[Domains, Case, list[str]]:
    """Also gives a first case, and notes on the arguments whose values had to be narrowed."""
    args = enumerate(subject.signature.args)
    options = {at: _options(subject, arg.tensor) for at, arg in args if arg.tensor}
    base, draft, first = _find_base(subject, options, rng)

    def refusal(at: int, domain: Domain) -> Invalid | None:
        for _ in range(2):
            try:
                case = try_case(subject, draft.fill(base | {at: domain}), "plain")
            except Invalid as error:
                return error
            if case.finite < first.finite:
                return Invalid("some results are not finite")
        return None

    domains, notes = {}, []
    for at, candidates in options.items():
        refusals = [None if it == base[at] else refusal(at, it) for it in candidates]
        suited = [it for it, error in zip(candidates, refusals, strict=True) if error is None]
        domains[at] = sorted(suited, key=lambda it: it != base[at])
        if isinstance(refusals[0], Declined) or (refusals[0] and subject.formula is None):
            name = subject.signature.args[at].name
            notes.append(f"{name} was kept {base[at].style}, since otherwise: {refusals[0]}")
        elif refusals[0] is None and suited[0].style in FLOATS:
            # This one is free after all. The others are then tried against its widest values.
            base[at], domains[at] = suited[0], suited
    return domains, first, notes


def _options(subject: Subject, tensor: TensorType) -> list[Domain]:
    if tensor.is_float:
        return list(map(Domain, FLOATS))
    if tensor.dtypes == ("bool",):
        return [Domain("any")]
    if subject.formula is None:
        return list(map(Domain, SAFE_INTEGERS))
    signature = subject.signature
    bounds = [{"Size": at} for at in range(len(signature.sizes))]
    bounds += [{"Attr": at} for at, arg in enumerate(signature.args) if arg.kind == "int"]
    for axis in axes_of(signature):
        bounds += [axis] * (axis not in bounds)
    styles = ("any", "offsets", "marked")
    return [*map(Domain, INTEGERS), *(Domain(it, bound) for bound in bounds[:8] for it in styles)]


def _find_base(
    subject: Subject, options: Domains, rng: Generator
) -> tuple[dict[int, Domain], Draft, Case]:
    best: tuple[dict[int, Domain], Draft, Case] | None = None
    errors: list[Invalid] = []
    for trial, chosen in enumerate(islice(_assignments(options, rng), _MOST_TRIALS)):
        try:
            draft = Draft(subject, Wish(defaults=trial < len(FLOATS) or trial % 2 == 0), rng)
            # One small call may be valid by luck.
            cases = [try_case(subject, draft.fill(chosen), "plain") for _ in range(4)]
        except Invalid as error:
            errors.append(error)
            continue
        worst = min(cases, key=lambda case: case.finite)
        if worst.finite > (best[2].finite if best else 0):
            best = chosen, draft, worst
        if worst.finite == 1:
            break
    if best is not None:
        return best
    if len(errors) < _MOST_TRIALS:
        raise Unchecked(f"no result was finite. {_ADVICE}")
    if all(isinstance(error, Declined) and error.is_fault for error in errors):
        raise Failure(f"{errors[-1]}\nIt did so for every input that was tried. {_ADVICE}")
    raise Unchecked(f"no valid input was found ({errors[0]}). {_ADVICE}")


def _assignments(options: Domains, rng: Generator) -> Iterator[dict[int, Domain]]:
    """First one style for all the floats, and one for all the integers. Then any mixture."""
    for whole in ("any", "sorted", "positive"):
        for style in FLOATS:
            wanted = (Domain(style), Domain(whole))
            yield {
                at: next((it for it in candidates if it in wanted), candidates[0])
                for at, candidates in options.items()
            }
    while True:
        yield {at: pick(candidates, rng) for at, candidates in options.items()}
