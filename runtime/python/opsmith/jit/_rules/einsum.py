"""`np.einsum`, as matrix products from left to right."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from opsmith.jit._errors import Untraceable
from opsmith.jit._layout import order_like
from opsmith.jit._recorder import Recorder
from opsmith.jit._rules.operands import as_array, broadcast, into, refuse_bfloat16, result
from opsmith.jit._rules.products import contract
from opsmith.jit._sizes import decide, same_shape
from opsmith.jit._table import rule
from opsmith.jit._tensor import Tensor

Labels = list[Any]
"""A letter for each named axis. Those of an ellipsis count back from -1."""


@rule(np.einsum)
def _einsum(
    recorder: Recorder, subscripts: Any, *operands: Any, out: Any = None, optimize: Any = False
) -> Any:
    if type(subscripts) is not str:
        raise Untraceable("einsum can be traced only with its subscripts in a string")
    tensors = [as_array(recorder, it) for it in operands]
    refuse_bfloat16(*(it.dtype for it in tensors))
    # NumPy raises its own errors for bad subscripts.
    dtype = np.einsum(subscripts, *(np.zeros([1] * it.ndim, it.dtype) for it in tensors)).dtype
    terms, wanted = _parse(subscripts, [it.ndim for it in tensors])
    pairs = [_without_repeats(*pair) for pair in zip(tensors, terms, strict=True)]
    x, labels = pairs[0]
    if len(pairs) == 1 and len(labels) == len(wanted) and wanted and out is None:
        if len(labels) != len(terms[0]) or optimize:
            raise Untraceable("this einsum is a view that cannot be traced: use np.diagonal")
        return x.transpose([labels.index(it) for it in wanted])

    pairs = _broadcast(recorder, [(it.astype(dtype, copy=False), own) for it, own in pairs])
    x, labels = pairs[0]
    for position, (y, theirs) in enumerate(pairs[1:], 2):
        needed = {*wanted, *(it for _, later in pairs[position:] for it in later)}
        x, labels = _multiply(recorder, x, labels, y, theirs, needed)
    if summed := tuple(k for k, it in enumerate(labels) if it not in wanted):
        x, labels = x.sum(summed, dtype), [it for it in labels if it in wanted]
    value = x.transpose([labels.index(it) for it in wanted]).value

    def of_miniatures(*arrays: Any) -> Any:
        return np.einsum(subscripts, *arrays, optimize=optimize)

    order = order_like(of_miniatures, *tensors, always=True) if len(wanted) > 1 else None
    return into(recorder, result(recorder, value, order), out)


def _parse(subscripts: str, ranks: list[int]) -> tuple[list[Labels], Labels]:
    def labels(term: str, rank: int) -> Labels:
        before, dots, after = term.partition("...")
        return [*before, *range(len(before + after) - rank if dots else 0, 0), *after]

    left, arrow, right = subscripts.replace(" ", "").partition("->")
    terms = [labels(*pair) for pair in zip(left.split(","), ranks, strict=True)]
    unnamed = {it for term in terms for it in term if type(it) is int}
    if not arrow:
        right = "..." + "".join(sorted(it for it in left if it.isalpha() and left.count(it) == 1))
    return terms, labels(right, len(right.replace("...", "")) + len(unnamed))


def _without_repeats(x: Any, labels: Labels) -> tuple[Any, Labels]:
    for label in dict.fromkeys(labels):
        while labels.count(label) > 1:
            first = labels.index(label)
            second = labels.index(label, first + 1)
            if not (agree := decide(x.shape[first], "eq", x.shape[second])):
                error = Untraceable if agree is None else ValueError
                raise error(f"einsum: the two axes named {label!r} must have one length")
            x = x.diagonal(0, first, second)
            labels = [*(it for k, it in enumerate(labels) if k not in (first, second)), label]
    return x, labels


def _broadcast(recorder: Recorder, pairs: Sequence[tuple[Any, Labels]]) -> list[tuple[Any, Labels]]:
    lengths: dict[Any, Any] = {}
    for x, labels in pairs:
        for label, length in zip(labels, x.shape, strict=True):
            (lengths[label],) = broadcast(recorder, [(lengths.get(label, 1),), (length,)])
            if lengths[label] is None:
                raise Untraceable("einsum cannot be traced on lengths that depend on data")
    shapes = [tuple(lengths[it] for it in labels) for _, labels in pairs]
    return [
        (x if same_shape(x.shape, shape) else np.broadcast_to(x, shape), labels)
        for (x, labels), shape in zip(pairs, shapes, strict=True)
    ]


def _multiply(
    recorder: Recorder, x: Any, ours: Labels, y: Any, theirs: Labels, needed: set[Any]
) -> tuple[Tensor, Labels]:
    batch = [it for it in ours if it in theirs and it in needed]
    summed = [it for it in ours if it in theirs and it not in needed]
    rows = [it for it in ours if it not in theirs]
    columns = [it for it in theirs if it not in ours]
    x = x.transpose([ours.index(it) for it in batch + summed + rows])
    y = y.transpose([theirs.index(it) for it in batch + summed + columns])
    axes = range(len(batch), len(batch + summed))
    return contract(recorder, x, y, axes, axes, len(batch)), batch + rows + columns
