"""Mutable memory, as a graph of immutable values sees it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from opsmith.jit._errors import Line, Untraceable, user_line
from opsmith.jit._ir import Scope, Value

if TYPE_CHECKING:
    from opsmith.jit._recorder import Recorder


@dataclass(eq=False, repr=False, slots=True)
class Storage:
    """An array that owns its memory. Its views share this object."""

    value: Value
    scope: Scope
    order: tuple[int, ...] | None = None
    """The axes as NumPy would lay them out, slowest first. None is row-major."""
    input: int | None = None
    is_copy: bool = False
    """Whether it is a copy that would have been a view, had an input been laid out otherwise."""
    is_written: bool = False
    """Kept only for an input."""
    overlaps: list[Storage] = field(default_factory=list)
    """Once an input has been written: the other inputs whose memory may be partly the same."""
    origins: list[Storage] = field(default_factory=list)
    """It may be any of these, which only the run decides."""
    heirs: list[Storage] = field(default_factory=list)
    """Those that have it among their origins."""
    is_stale: bool = False
    stale_since: Line | None = None

    def check_is_current(self) -> None:
        if self.is_stale:
            raise Untraceable(
                f"this array may share memory with one that was written at {self.stale_since}, "
                "and only the data decides whether it does: write to a .copy() there"
            )


def store(recorder: Recorder, storage: Storage, value: Value) -> None:
    """A write by the user's code, which all that shares the memory must see."""
    aliases = _possible_aliases(storage)
    if any(other.input is not None for other in aliases):
        raise Untraceable(
            "this writes to an array that may be an argument, and only the data decides "
            "whether it is: write to a .copy()"
        )
    if storage.input is not None and not storage.is_written:
        _find_overlaps(recorder, storage)
    aliases += (it for other in storage.overlaps for it in _possible_aliases(other))
    for other in aliases:
        other.is_stale, other.stale_since = True, recorder.line or user_line()
    recorder.has_writes = True
    recorder.write(storage, value)
    for other in storage.overlaps:
        copy_shared_elements(recorder, storage, other)


def share_memory(recorder: Recorder, a: Storage, b: Storage) -> bool:
    if a is b or a.input is None or b.input is None:
        return a is b
    first, second = recorder.inputs[a.input].example, recorder.inputs[b.input].example
    if type(first) is not np.ndarray or type(second) is not np.ndarray:
        return False
    return np.may_share_memory(first, second) and np.shares_memory(first, second)


def _find_overlaps(recorder: Recorder, storage: Storage) -> None:
    assert storage.input is not None
    if _overlaps_itself(recorder.inputs[storage.input].example):
        raise Untraceable("this writes to an argument whose elements share memory")
    others = (it.tensor.storage for it in recorder.inputs if it.tensor.storage is not storage)
    storage.overlaps = [it for it in others if share_memory(recorder, storage, it)]
    for other in storage.overlaps:
        _check_elements_line_up(recorder, storage, other)
    storage.is_written = True
    recorder.written_inputs.append(storage)


def _overlaps_itself(array: Any) -> bool:
    if array is None or array.flags.forc:
        return False
    axes = zip(array.strides, array.shape, strict=True)
    reach = array.itemsize
    for stride, length in sorted((abs(stride), length) for stride, length in axes if length > 1):
        if stride < reach:
            return True
        reach += stride * (length - 1)
    return False


def _check_elements_line_up(recorder: Recorder, source: Storage, target: Storage) -> list[Any]:
    """Gives the two inputs' arrays."""
    assert source.input is not None and target.input is not None
    a, b = (recorder.inputs[it].example for it in (source.input, target.input))
    steps = (address(a) - address(b), *a.strides, *b.strides)
    if a.dtype != b.dtype or any(step % a.itemsize for step in steps):
        raise Untraceable("this writes to memory that another argument reads as other elements")
    return [a, b]


def copy_shared_elements(recorder: Recorder, source: Storage, target: Storage) -> None:
    """Brings one input up to date with another."""
    read, written = map(_addresses, _check_elements_line_up(recorder, source, target))
    sorter = np.argsort(read)
    places = np.flatnonzero(np.isin(written, read))
    sources = sorter[np.searchsorted(read, written[places], sorter=sorter)]
    flat = recorder.wrap(target.value).flatten()
    flat[recorder.constant(places)] = recorder.wrap(source.value).flatten()[
        recorder.constant(sources)
    ]
    recorder.write(target, flat.reshape(target.value.shape).value)


def address(array: Any) -> int:
    return int(array.__array_interface__["data"][0])


def _addresses(array: Any) -> Any:
    """Of each element, in row-major order."""
    axes = np.indices(array.shape, sparse=True)
    steps = (index * stride for index, stride in zip(axes, array.strides, strict=True))
    return np.ravel(sum(steps, np.full(array.shape, address(array))))


def _possible_aliases(storage: Storage) -> list[Storage]:
    if not storage.origins and not storage.heirs:
        return []
    found = {storage: None}
    for direction in ("origins", "heirs"):
        pending = list(found)
        while pending:
            news = [it for it in getattr(pending.pop(), direction) if it not in found]
            found.update(dict.fromkeys(news))
            pending += news
    return list(found)[1:]
