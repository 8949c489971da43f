"""Makes one call in a framework, with NumPy arrays in and out."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

import numpy as np

from opsmith._check.arrays import Array, Values, is_float, map_arrays
from opsmith._check.subject import as_tuple
from opsmith._check.verdict import Unchecked, describe

Function = Callable[[list[Any]], Values]
"""An op with its attributes filled in: from the tensor arguments to all the results."""


class Driver(ABC):
    name: str
    traced_modes: Sequence[str]
    writes_in_place = True
    traces_fp8_gradients = True

    def run(
        self, op: Callable[..., Any], args: Sequence[Any], upstream: Values | None, mode: str | None
    ) -> tuple[Values, Values]:
        """Gives the results, and with `upstream` the gradients. With no `mode`, it is eager."""
        positions = [at for at, arg in enumerate(args) if isinstance(arg, np.ndarray)]
        moving = [n for n, at in enumerate(positions) if upstream and is_float(args[at])]
        tensors = [self.wrap(args[at]) for at in positions]
        function = _with_attributes(op, map_arrays(lambda _: None, args), positions)
        if mode is not None:
            function = self.trace(function, mode)
        gradients: list[Any] = [None] * len(args)
        if upstream is None:
            results = function(tensors)
        else:
            results, found = self.differentiate(
                function, tensors, moving, map_arrays(self.wrap, upstream)
            )
            for n, gradient in zip(moving, found, strict=True):
                zeros = np.zeros_like(args[positions[n]])
                gradients[positions[n]] = zeros if gradient is None else self.unwrap(gradient)
        return tuple(it if it is None else self.unwrap(it) for it in results), tuple(gradients)

    @abstractmethod
    def wrap(self, array: Array) -> Any:
        """Gives a copy."""

    @abstractmethod
    def unwrap(self, tensor: Any) -> Array: ...

    @abstractmethod
    def trace(self, function: Function, mode: str) -> Function:
        """`mode` is one of `traced_modes`."""

    @abstractmethod
    def differentiate(
        self, function: Function, tensors: list[Any], moving: list[int], upstream: Values
    ) -> tuple[Values, Sequence[Any]]:
        """The results, and the gradients of the tensors at the positions in `moving`."""


def load_driver(name: str) -> Driver:
    try:
        import_module(name)
    except Exception as error:
        raise Unchecked(f"{name} cannot be imported ({describe(error)})") from None
    driver: Driver = import_module(f"{__name__}.{name}").DRIVER
    return driver


def _with_attributes(op: Callable[..., Any], others: Values, positions: list[int]) -> Function:
    def function(tensors: list[Any]) -> Values:
        args = list(others)
        for n in range(len(positions)):
            args[positions[n]] = tensors[n]
        return as_tuple(op(*args))

    return function
