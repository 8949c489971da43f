import numpy as np
import torch

from support import as_tuple, bfloat16, is_float
from support.frameworks import Framework


class PyTorch(Framework):
    layouts = Framework.layouts - {"reversed", "read-only", "packed"}

    def wrap(self, value):
        if not isinstance(value, np.ndarray):
            return value
        if value.dtype == bfloat16:
            return torch.from_numpy(value.view(np.int16)).view(torch.bfloat16)
        return torch.from_numpy(value)

    def unwrap(self, tensor):
        assert type(tensor) is torch.Tensor
        if tensor.dtype == torch.bfloat16:
            return tensor.detach().view(torch.int16).numpy().view(bfloat16)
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

        return tuple(map(self.unwrap, results)), pull_back


FRAMEWORK = PyTorch()
