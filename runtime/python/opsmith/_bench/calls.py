"""A ladder of ever larger calls of an op: made up from its signature, or from its samples."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from opsmith._bench.request import Request
from opsmith._check.arrays import Values, arrays_in
from opsmith._check.inputs import samples
from opsmith._check.inputs.case import OutOfReach
from opsmith._check.inputs.domains import Domain, Shape
from opsmith._check.inputs.draft import Draft, Wish, choose_dtypes
from opsmith._check.inputs.rules import Name, names_in
from opsmith._check.inputs.search import Domains, find_domains
from opsmith._check.inputs.sizes import axes_of
from opsmith._check.subject import Subject
from opsmith._check.verdict import Unchecked
from opsmith._signature import Signature

_SMALL = 4
"""Where each size starts, and what an int attribute with no default is."""
_BATCH: Name = ("Batch", 0)
_TAME_STYLES = ("from -1 to 1", "probabilities")
"""A long recurrence may overflow with the values that suit a short one."""
_MOST_KINDS = 5


class Rung(NamedTuple):
    label: str
    """Its batch, sizes and attributes."""
    ways: list[Callable[[], Values]]
    """Each makes the arguments, with values of another kind."""


def ladder(subject: Subject, request: Request) -> list[Rung]:
    """Each rung has about twice the elements of the one before."""
    if given := samples.samples_of(subject):
        return list(_from_samples(subject, request, given))
    drafts = list(_drafts(subject, request))
    kinds = _kinds_of_values(find_domains(subject, subject.random("ordinary"))[0])
    return [
        Rung(_label(subject.signature, batch, draft), [partial(draft.fill, it) for it in kinds])
        for batch, draft in drafts
    ]


def _drafts(subject: Subject, request: Request) -> Iterator[tuple[Shape, Draft]]:
    """The sizes double in turn. One stops when a tensor would have too many elements."""
    signature = subject.signature
    growing = [name for name in _extents(signature) if name not in request.pinned]
    growing += [_BATCH] * (request.batch is None)
    lengths = dict.fromkeys(growing, _SMALL)

    def draft_for(lengths: dict[Name, int]) -> tuple[Shape, Draft]:
        near = _small_settings(signature) | lengths
        batch = (near.pop(_BATCH),) if request.batch is None else request.batch
        wish = Wish(
            "sized",
            request.pinned,
            near,
            batch=batch,
            dtypes=request.dtypes,
            defaults=True,
            most_elements=math.inf,
        )
        return batch, Draft(subject, wish, subject.random("bench"))

    try:
        last = draft_for(lengths)
    except OutOfReach as error:
        conditions = "; ".join(condition.text for condition in signature.requires)
        raise Unchecked(f"{error}{f' ({conditions})' * bool(conditions)}") from None
    yield last
    # Sizes that were asked for may already have passed the limit.
    limit = max(request.elements, last[1].largest)
    while growing:
        name = growing.pop(0)
        longer = lengths | {name: 2 * lengths[name]}
        try:
            batch, draft = draft_for(longer)
        except OutOfReach:
            continue
        if draft.largest <= limit and longer[name] <= limit:
            lengths = longer
            growing.append(name)
            # `requires` may have moved the size back.
            if draft.elements > last[1].elements:
                last = batch, draft
                yield last


def _extents(signature: Signature) -> list[Name]:
    """The sizes that grow with the data, unlike a filter's width or a state's length.

    They are those of the returns and of the first argument of the highest rank, and those that
    count a table's rows. An attribute is one if it is an axis's length and has no default.
    """
    tensors = [arg.tensor for arg in signature.args if arg.tensor]
    by_rank = sorted(tensors, key=lambda it: -it.batched - len(it.axes))
    whole = [*by_rank[:1], *(result.tensor for result in signature.returns)]
    axes = [axis for tensor in whole for axis in tensor.axes]
    axes += [it.axes[0] for it in tensors if it.axes and it.batched + len(it.axes) > 1]
    names = [name for axis in axes for name in names_in(axis) if name[0] == "Size"]
    for at, arg in enumerate(signature.args):
        if arg.kind == "int" and arg.default is None and {"Attr": at} in axes_of(signature):
            names.append(("Attr", at))
    return list(dict.fromkeys(names))


def _small_settings(signature: Signature) -> dict[Name, Any]:
    settings: dict[Name, Any] = {("Size", at): _SMALL for at in range(len(signature.sizes))}
    for at, arg in enumerate(signature.args):
        if arg.tensor is None:
            plain = {"int": _SMALL, "float": 0.5, "bool": False}.get(arg.kind)
            usual = arg.choices[0] if arg.choices else plain
            settings["Attr", at] = arg.default if arg.has_default else usual
    return settings


def _kinds_of_values(domains: Domains) -> list[dict[int, Domain]]:
    surest = {at: suited[0] for at, suited in domains.items()}
    kinds = [surest]
    # Integers that stay below every axis may yet be too large, as subscripts of a local.
    bounded = [it for suited in domains.values() for it in suited if it.style == "any" and it.bound]
    for other in [*map(Domain, _TAME_STYLES), *reversed(bounded)]:
        kind = surest | {at: other for at, suited in domains.items() if other in suited}
        kinds += [kind] * (kind not in kinds)
    return kinds[:_MOST_KINDS]


def _label(signature: Signature, batch: Shape, draft: Draft) -> str:
    """It leaves out the attributes that have their defaults."""
    parts = [f"batch {_product(batch)}"] * bool(batch)
    parts += [f"{name}={draft.settings['Size', at]}" for at, name in enumerate(signature.sizes)]
    for at, arg in enumerate(signature.args):
        value = draft.settings["Attr", at]
        if value is None if arg.tensor else not (arg.has_default and value == arg.default):
            parts.append(f"{arg.name}={value}")
    return ", ".join(parts)


def _from_samples(subject: Subject, request: Request, given: list[Values]) -> Iterator[Rung]:
    """Only the batch can grow, by repeating the largest sample."""
    if request.pinned:
        raise Unchecked("it has samples, so they give its sizes and attributes")
    args = max(given, key=lambda sample: sum(array.size for array in arrays_in(sample)))
    floats = choose_dtypes(subject.signature, request.dtypes)
    args = samples.cast_to(args, floats) or args
    batched = [args[at].size for at in samples.batch_ranks(subject, args)]
    batches = [request.batch if batched and request.batch else ()]
    if batched and request.batch is None:
        most = request.elements // max(*batched, 1)
        batches += [(1 << power,) for power in range(1, most.bit_length())]
    for batch in batches:
        label = "its largest sample" + f", {_product(batch)} times" * bool(batch)
        yield Rung(label, [partial(samples.repeated, subject, args, batch)])


def _product(shape: Shape) -> str:
    return " x ".join(map(str, shape))
