"""Takes nested tuples, named tuples, lists, dicts and dataclasses apart, and rebuilds them."""

import dataclasses
from collections import OrderedDict, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple


class Layout(NamedTuple):
    """A container without its items."""

    type: type[Any]
    keys: tuple[Hashable, ...] | None = None
    """A dict's keys, or a dataclass's attributes."""
    factory: Any = None
    """That of a `defaultdict`."""


class Branch(NamedTuple):
    layout: Layout
    children: tuple["Tree", ...]


Tree = Branch | None
"""The structure of a value. `None` stands for a leaf."""


def flatten(value: Any) -> tuple[list[Any], Tree]:
    """The leaves in order, and a hashable tree. A container within itself is a leaf."""
    leaves: list[Any] = []
    return leaves, _flatten(value, leaves, set())


def unflatten(tree: Tree, leaves: Iterable[Any]) -> Any:
    return _unflatten(tree, iter(leaves))


def take_apart(value: Any) -> tuple[Layout, list[Any]] | None:
    """One level of a container, or None for anything else."""
    cls = type(value)
    if cls is tuple or cls is list or is_named_tuple(cls):
        return Layout(cls), list(value)
    if cls is dict or cls is OrderedDict or cls is defaultdict:
        factory = value.default_factory if cls is defaultdict else None
        return Layout(cls, tuple(value), factory), list(value.values())
    if dataclasses.is_dataclass(cls):
        state = attributes(value)
        return Layout(cls, tuple(state)), list(state.values())
    return None


def assemble(layout: Layout, items: Sequence[Any]) -> Any:
    """The inverse of `take_apart`. No `__init__` or `__post_init__` runs a second time."""
    cls = layout.type
    if layout.keys is None:
        return list(items) if cls is list else tuple.__new__(cls, items)
    pairs = zip(layout.keys, items, strict=True)
    if issubclass(cls, dict):
        return defaultdict(layout.factory, pairs) if cls is defaultdict else cls(dict(pairs))
    instance = object.__new__(cls)
    for name, item in pairs:
        object.__setattr__(instance, str(name), item)
    return instance


def is_named_tuple(cls: type) -> bool:
    return issubclass(cls, tuple) and hasattr(cls, "_fields")


def attributes(instance: Any) -> dict[str, Any]:
    """What an instance holds, in its `__dict__` and in slots."""
    state = dict(getattr(instance, "__dict__", {}))
    for cls in type(instance).__mro__:
        if "__slots__" in vars(cls):
            slots = [name for name, it in vars(cls).items() if type(it) is _SLOT]
            state |= {name: getattr(instance, name) for name in slots if hasattr(instance, name)}
    return state


_SLOT = type(vars(slice)["start"])


def _flatten(value: Any, leaves: list[Any], around: set[int]) -> Tree:
    parts = None if id(value) in around else take_apart(value)
    if parts is None:
        leaves.append(value)
        return None
    around.add(id(value))
    children = tuple([_flatten(item, leaves, around) for item in parts[1]])
    around.remove(id(value))
    return Branch(parts[0], children)


def _unflatten(tree: Tree, leaves: Iterator[Any]) -> Any:
    if tree is None:
        return next(leaves)
    return assemble(tree.layout, [_unflatten(child, leaves) for child in tree.children])
