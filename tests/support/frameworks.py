"""Calls an op in a framework, with NumPy arrays in and out. Arguments keep their memory layout."""

import numpy as np
import torch

import opsmith
from support import as_tuple, bfloat16, is_float
from support.layouts import LAYOUTS


class Framework:
    layouts = frozenset(LAYOUTS)

    def call(self, op, *args):
        results = op(*map(self.wrap, args))
        arrays = tuple(map(self.unwrap, as_tuple(results)))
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

    def wrap(self, value):
        raise NotImplementedError

    def unwrap(self, tensor):
        raise NotImplementedError


class NumPy(Framework):
    def wrap(self, value):
        return value

    def unwrap(self, tensor):
        assert type(tensor) is np.ndarray
        return tensor

    def vjp(self, op, args):
        results, pull_back = opsmith.vjp(op, *args)

        def float_gradients(upstream):
            return [self.unwrap(g) for g in pull_back(*upstream) if g is not None]

        return as_tuple(results), float_gradients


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


FRAMEWORKS = {"numpy": NumPy(), "torch": PyTorch()}
