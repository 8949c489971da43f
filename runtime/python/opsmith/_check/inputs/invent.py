"""Makes up cases from an op's signature."""

from collections.abc import Iterator
from itertools import cycle, product
from typing import Any

from numpy.random import Generator

from opsmith._check.arrays import usable
from opsmith._check.inputs.case import (
    MOST_STEPS,
    Case,
    Cases,
    Declined,
    Invalid,
    OutOfReach,
    try_case,
)
from opsmith._check.inputs.domains import FLOATS, Domain
from opsmith._check.inputs.draft import Draft, Wish
from opsmith._check.inputs.rules import Name
from opsmith._check.inputs.search import Domains, find_domains
from opsmith._check.inputs.sizes import pick
from opsmith._check.subject import Subject
from opsmith._signature import Signature

Wishes = Iterator[tuple[str, Wish]]
"""One with a label is worth a note if it cannot be met."""

_ATTEMPTS = 9
_MOST_UNCOUNTED = 200_000
"""The elements of a long call, where no formula says how much work it is."""


def ordinary(subject: Subject) -> Cases:
    rng = subject.random("ordinary")
    domains, first, notes = find_domains(subject, rng)
    made = _make_all(subject, _ordinary_wishes(subject.signature), domains, first.finite, rng)
    notes += made.notes + missing_dtypes(subject.signature)
    return Cases([first, *made.cases], notes, domains)


def sized(subject: Subject, domains: Domains) -> Cases:
    wishes = _size_wishes(subject.signature)
    return _make_all(subject, wishes, domains, 1.0, subject.random("sizes"))


def dtype_choices(signature: Signature) -> list[dict[str | int, str]]:
    """Each dtype of each type variable: with the others at their widest, and in step with them."""
    tensors = [arg.tensor for arg in signature.args if arg.tensor and arg.tensor.type_var]
    variables = {str(tensor.type_var): usable(tensor.dtypes) for tensor in tensors}
    variables = {name: dtypes for name, dtypes in variables.items() if dtypes}
    choices: list[dict[str | int, str]] = []
    for step in range(1, max(map(len, variables.values()), default=0)):
        choices.append({name: it[min(step, len(it) - 1)] for name, it in variables.items()})
    if len(variables) > 1:
        choices += [{name: dtype} for name, dtypes in variables.items() for dtype in dtypes[1:]]
    return choices


def missing_dtypes(signature: Signature) -> list[str]:
    dtypes = [it for arg in signature.args if arg.tensor for it in arg.tensor.dtypes]
    missing = sorted(set(dtypes) - set(usable(dtypes)))
    verb = "was" if len(missing) == 1 else "were"
    return [f"{' and '.join(missing)} {verb} left out: install ml_dtypes"] if missing else []


def _ordinary_wishes(signature: Signature) -> Wishes:
    yield "", Wish(batch=(), defaults=True)
    for style, batch in zip(FLOATS, cycle([(3,), (2, 2), (5,)]), strict=False):
        yield "", Wish(style=style, batch=batch)
    for _ in range(3):
        yield "", Wish(batch=(2, 3), broadcast=True)

    options: dict[Name, list[Any]] = {}
    for at, arg in enumerate(signature.args):
        values = (False, True) if arg.kind == "bool" else arg.choices
        options["Attr", at] = [*values, *[None] * arg.optional]
        for value in options["Attr", at]:
            yield f"{arg.name}={value!r}", Wish(pinned={("Attr", at): value})
            yield "", Wish(pinned={("Attr", at): value}, batch=(2, 3))
    options = {name: values for name, values in options.items() if values}
    if 1 < len(options) <= 4:
        for mixture in list(product(*options.values()))[:24]:
            yield "", Wish(pinned=dict(zip(options, mixture, strict=True)))

    for is_present in filter(None, (result.condition for result in signature.returns)):
        yield "", Wish(meets=(is_present,))
        yield "", Wish(meets=({"Not": is_present},))

    choices = dtype_choices(signature)
    for dtypes in choices:
        yield " and ".join(dict.fromkeys(dtypes.values())), Wish(dtypes=dtypes, batch=(2, 2))
    for at, arg in enumerate(signature.args[:3]):
        if arg.tensor and arg.tensor.type_var and len(mixed := usable(arg.tensor.dtypes)) > 1:
            yield "", Wish(dtypes={at: mixed[1]})

    for dtypes in [{}, *choices[:1]]:
        yield "", Wish("scaled", scale=40, dtypes=dtypes, style="normal", batch=(5,))
    yield "", Wish("scaled", scale=4, style="normal", batch=(7,))
    yield "", Wish("scaled", scale=1 / 32, style="normal", defaults=True)
    for _ in range(2):
        yield "", Wish("ties", style="normal", batch=(7,))


def _size_wishes(signature: Signature) -> Wishes:
    narrower = next(iter(dtype_choices(signature)), {})
    names = [("Size", at) for at in range(len(signature.sizes))]
    for name, text in zip(names, signature.sizes, strict=True):
        yield f"{text} = 0", Wish("empty", pinned={name: 0})
        yield f"{text} = 1", Wish("sized", pinned={name: 1})
        for length, dtypes in ((17, {}), (64, {}), (67, narrower), (263, {}), (1031, {})):
            wish = Wish("sized", near={name: length}, dtypes=dtypes, batch=(2,))
            yield f"{text} near {length}", wish
    if len(names) > 1:
        yield "", Wish("empty", pinned=dict.fromkeys(names, 0))
        yield "", Wish("sized", near=dict(zip(names, cycle((9, 11, 13)))), batch=(1,))
    if any(arg.tensor and arg.tensor.batched for arg in signature.args):
        yield "an empty batch", Wish("empty", batch=(0,))
        yield "", Wish("empty", batch=(2, 0, 3))
        for batch, dtypes in (((1,), {}), ((67,), narrower), ((3, 347), {}), ((40_009,), {})):
            yield "", Wish("sized", batch=batch, dtypes=dtypes)


def _make_all(
    subject: Subject, wishes: Wishes, domains: Domains, finite: float, rng: Generator
) -> Cases:
    cases = []
    unmet: dict[str, Invalid] = {}
    for label, wish in wishes:
        try:
            cases.append(_make(subject, wish, domains, finite, rng))
        except Invalid as reason:
            if label and not isinstance(reason, OutOfReach):
                unmet[label] = reason
    if not unmet:
        return Cases(cases, [], domains)
    first_reason = next(iter(unmet.values()))
    return Cases(cases, [f"no valid input has {' or '.join(unmet)} ({first_reason})"], domains)


def _make(subject: Subject, wish: Wish, domains: Domains, finite: float, rng: Generator) -> Case:
    """It tries for the share `finite` of finite results: with varied values, then the surest."""
    is_ordinary = wish.kind not in ("empty", "sized")
    draft, max_steps = Draft(subject, wish, rng), MOST_STEPS
    if not is_ordinary:
        # Generated kernels have tests of their own on long calls.
        max_steps //= 4 if subject.has_kernel else 40
        if draft.elements > (max_steps // 8 if subject.formula else _MOST_UNCOUNTED):
            raise OutOfReach("the call is too large")
    if subject.formula is None and draft.lacks_subscripts():
        raise OutOfReach("its integers could not be subscripts")

    best, reason = None, Invalid()
    attempts = _ATTEMPTS if is_ordinary else 3
    for attempt in range(attempts):
        is_sure = attempt >= attempts // 3
        args = draft.fill(_choose(domains, wish.style, is_sure, rng), wish.scale)
        try:
            case = try_case(subject, args, wish.kind, max_steps)
            if case.finite >= finite:
                return case
            best = max(best or case, case, key=lambda it: it.finite)
        except Declined as error:
            if is_sure and error.may_be_a_bug and wish.kind not in ("scaled", "ties"):
                # Such values suited the kernel in another call, so the check is to report this.
                return error.case
            reason = error
        except Invalid as error:
            reason = error
        if is_sure and is_ordinary:
            draft = Draft(subject, wish, rng)
    if best is None:
        raise reason
    if wish.kind in ("scaled", "ties") or (is_ordinary and best.finite == 0):
        raise Invalid("its results are not finite")
    return best


def _choose(
    domains: Domains, style: str | None, is_sure: bool, rng: Generator
) -> dict[int, Domain]:
    chosen = {at: suited[0] for at, suited in domains.items()}
    for at, suited in {} if is_sure else domains.items():
        if suited[0].style not in FLOATS:
            chosen[at] = pick(suited, rng)
        elif style and Domain(style) in suited:
            chosen[at] = Domain(style)
    return chosen
