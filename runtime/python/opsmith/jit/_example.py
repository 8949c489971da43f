"""Remembers what a call's arguments were like, without keeping them alive."""

import weakref
from typing import Any

import numpy as np

from opsmith.jit._containers import flatten, unflatten


class _Weak(weakref.ref[Any]):
    pass


class Example:
    def __init__(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        leaves, self._tree = flatten((args, kwargs))
        self._leaves = list(map(_light, leaves))

    def arguments(self) -> tuple[tuple[Any, ...], dict[str, Any]] | None:
        """Its arrays hold only zeros. None once an object among them is gone."""
        if any(type(it) is _Weak and it() is None for it in self._leaves):
            return None
        args, kwargs = unflatten(
            self._tree, (it() if type(it) is _Weak else it for it in self._leaves)
        )
        return args, kwargs


def _light(leaf: Any) -> Any:
    if type(leaf) is np.ndarray:
        return np.broadcast_to(np.zeros((), leaf.dtype), leaf.shape)
    return _Weak(leaf) if type(leaf).__weakrefoffset__ and not isinstance(leaf, set) else leaf
