import os
from collections.abc import Sequence
from importlib import import_module
from typing import Any

import numpy as np

from opsmith._check.arrays import FROM_ML_DTYPES, Array, Values, is_float
from opsmith._check.drivers import Driver, Function

paddle: Any = import_module("paddle")


class Paddle(Driver):
    name = "paddle"
    traced_modes = ("sot", "ast")
    traces_fp8_gradients = False

    def __init__(self) -> None:
        paddle.set_device("cpu")
        # By default, SOT runs a graph as small as one op eagerly.
        os.environ["MIN_GRAPH_SIZE"] = "0"

    def wrap(self, array: Array) -> Any:
        if is_float(array) and array.itemsize <= 2:
            return paddle.to_tensor(array.astype(np.float32)).astype(array.dtype.name)
        return paddle.to_tensor(array.copy())

    def unwrap(self, tensor: Any) -> Array:
        dtype = str(tensor.dtype).removeprefix("paddle.")
        exact = tensor.astype("float32") if dtype in FROM_ML_DTYPES else tensor
        return np.asarray(exact.numpy()).astype(dtype)

    def trace(self, function: Function, mode: str) -> Function:
        traced: Function = paddle.jit.to_static(function, full_graph=mode == "ast", backend=None)
        return traced

    def differentiate(
        self, function: Function, tensors: list[Any], moving: list[int], upstream: Values
    ) -> tuple[Values, Sequence[Any]]:
        for at in moving:
            tensors[at].stop_gradient = False
        results = function(tensors)
        used = [at for at, weights in enumerate(upstream) if weights is not None]
        paddle.autograd.backward([results[at] for at in used], [upstream[at] for at in used])
        return results, [tensors[at].grad for at in moving]


DRIVER = Paddle()
