import os
import shutil
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from opsmith._check.arrays import Array, Values, wide
from opsmith._check.drivers import Driver, Function


class PyTorch(Driver):
    name = "torch"
    # The default back end needs a C++ compiler. The other traces alike, forward and backward.
    traced_modes = ("inductor" if shutil.which(os.environ.get("CXX", "g++")) else "aot_eager",)

    def wrap(self, array: Array) -> Any:
        return torch.from_numpy(wide(array)).to(getattr(torch, array.dtype.name))

    def unwrap(self, tensor: Any) -> Array:
        exact = tensor.detach().double() if tensor.is_floating_point() else tensor
        return np.asarray(exact.numpy()).astype(str(tensor.dtype).removeprefix("torch."))

    def trace(self, function: Function, mode: str) -> Function:
        torch.compiler.reset()
        return torch.compile(function, fullgraph=True, backend=mode)

    def differentiate(
        self, function: Function, tensors: list[Any], moving: list[int], upstream: Values
    ) -> tuple[Values, Sequence[Any]]:
        leaves = [tensors[at].requires_grad_() for at in moving]
        results = function(tensors)
        used = [at for at, weights in enumerate(upstream) if weights is not None]
        outputs, weights = ([values[at] for at in used] for values in (results, upstream))
        return results, torch.autograd.grad(outputs, leaves, weights, allow_unused=True)


DRIVER = PyTorch()
