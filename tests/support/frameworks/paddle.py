import threading
from collections import deque

import numpy as np
import paddle

from support import AS_BITS, as_tuple, is_float
from support.frameworks import Framework

# Two calls of `paddle.grad` at once crash Paddle 3.3, with its own ops too. `backward()` is safe.
ONE_GRAD = threading.Lock()
# Paddle 3.3 frees a tensor from DLPack under a lock that `from_dlpack` takes too, and NumPy then
# needs the GIL. So the static executor's threads must not drop the last reference to one.
RECENT = deque(maxlen=64)


class Paddle(Framework):
    layouts = Framework.layouts - {"read-only", "packed"}

    def wrap(self, value):
        if not isinstance(value, np.ndarray):
            return value
        if value.size == 0:
            return paddle.empty(value.shape, value.dtype.name)
        if bits := AS_BITS.get(value.dtype.name):
            return self.wrap(value.view(bits)).view(getattr(paddle, value.dtype.name))
        tensor = paddle.from_dlpack(value)
        RECENT.append(tensor.detach())
        return tensor

    def unwrap(self, tensor):
        assert type(tensor) is paddle.Tensor
        values = tensor.detach().contiguous().numpy()
        name = str(tensor.dtype).removeprefix("paddle.")
        return values.view(name) if name in AS_BITS else values

    def vjp(self, op, args):
        tensors = list(map(self.wrap, args))
        leaves = [tensor for tensor, x in zip(tensors, args, strict=True) if is_float(x)]
        for leaf in leaves:
            leaf.stop_gradient = False
        results = as_tuple(op(*tensors))

        def pull_back(upstream):
            pairs = zip(results, upstream, strict=True)
            used, seeds = zip(*((y, self.wrap(g)) for y, g in pairs if g is not None), strict=True)
            with ONE_GRAD:
                gradients = paddle.grad(used, leaves, seeds, allow_unused=True)
            return [
                self.unwrap(paddle.zeros_like(leaf) if gradient is None else gradient)
                for leaf, gradient in zip(leaves, gradients, strict=True)
            ]

        return self.unwrap_all(results), pull_back


FRAMEWORK = Paddle()
