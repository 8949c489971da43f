import numpy as np
import torch

from support import AS_BITS, as_tuple, is_float
from support.frameworks import Framework


class PyTorch(Framework):
    layouts = Framework.layouts - {"reversed", "read-only", "packed"}

    def wrap(self, value):
        if not isinstance(value, np.ndarray):
            return value
        if bits := AS_BITS.get(value.dtype.name):
            return torch.from_numpy(value.view(bits)).view(getattr(torch, value.dtype.name))
        return torch.from_numpy(value)

    def unwrap(self, tensor):
        assert type(tensor) is torch.Tensor
        name = str(tensor.dtype).removeprefix("torch.")
        if bits := AS_BITS.get(name):
            return tensor.detach().view(getattr(torch, bits)).numpy().view(name)
        return tensor.detach().numpy()

    def vjp(self, op, args):
        tensors = [self.wrap(x).requires_grad_() if is_float(x) else self.wrap(x) for x in args]
        leaves = [tensor for tensor, x in zip(tensors, args, strict=True) if is_float(x)]
        results = as_tuple(op(*tensors))

        def pull_back(upstream):
            pairs = zip(results, upstream, strict=True)
            used, seeds = zip(*((y, self.wrap(g)) for y, g in pairs if g is not None), strict=True)
            gradients = torch.autograd.grad(used, leaves, seeds, materialize_grads=True)
            return list(map(self.unwrap, gradients))

        return self.unwrap_all(results), pull_back


FRAMEWORK = PyTorch()
