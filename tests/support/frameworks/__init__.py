"""Calls an op in a framework, with NumPy arrays in and out. Arguments keep their memory layout."""

import importlib
import pkgutil
from functools import cache

import numpy as np

from support import as_tuple, is_float
from support.layouts import LAYOUTS

NAMES = sorted(module.name for module in pkgutil.iter_modules(__path__))


@cache
def by_name(name):
    """Each module here has a `FRAMEWORK`. Importing it fails if the framework is missing."""
    return importlib.import_module(f"{__name__}.{name}").FRAMEWORK


class Framework:
    layouts = frozenset(LAYOUTS)

    def call(self, op, *args):
        results = op(*map(self.wrap, args))
        arrays = self.unwrap_all(as_tuple(results))
        return arrays if isinstance(results, tuple) else arrays[0]

    def gradients(self, op, *args, upstream=None):
        """One for each float array. `upstream` has one entry for each result, by default ones."""
        results, pull_back = self.vjp(op, args)
        if upstream is None:
            upstream = [np.ones_like(y) if is_float(y) else None for y in results]
        return pull_back(upstream)

    def vjp(self, op, args):
        """The results, and a function from their gradients (None if unused) to the arguments'."""
        raise NotImplementedError

    def unwrap_all(self, results):
        return tuple(None if y is None else self.unwrap(y) for y in results)

    def wrap(self, value):
        raise NotImplementedError

    def unwrap(self, tensor):
        raise NotImplementedError
