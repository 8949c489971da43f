from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from opsmith._check.arrays import Array, Values
from opsmith._check.drivers import Driver, Function


class Jax(Driver):
    name = "jax"
    traced_modes = ("jit",)
    writes_in_place = False

    def __init__(self) -> None:
        # Otherwise JAX narrows 64-bit arguments, and the call is no longer the same as NumPy's.
        config: Any = jax.config
        config.update("jax_enable_x64", True)

    def wrap(self, array: Array) -> Any:
        return jax.device_put(array.copy(), jax.devices("cpu")[0])

    def unwrap(self, tensor: Any) -> Array:
        return np.asarray(tensor)

    def trace(self, function: Function, mode: str) -> Function:
        return jax.jit(function)

    def differentiate(
        self, function: Function, tensors: list[Any], moving: list[int], upstream: Values
    ) -> tuple[Values, Sequence[Any]]:
        used = [at for at, weights in enumerate(upstream) if weights is not None]

        def of_leaves(*leaves: Any) -> tuple[list[Any], Values]:
            moved = dict(zip(moving, leaves, strict=True))
            results = function([moved.get(at, tensor) for at, tensor in enumerate(tensors)])
            return [results[at] for at in used], results

        _, pullback, results = jax.vjp(of_leaves, *(tensors[at] for at in moving), has_aux=True)
        return results, pullback([upstream[at] for at in used])


DRIVER = Jax()
