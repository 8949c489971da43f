"""Compares results that PyTorch recorded with those of its own functions."""

import torch

from support.cases import Random


def leaf(*shape):
    return torch.tensor(Random(*shape)(*shape), requires_grad=True)


def assert_like(results, expected, leaves):
    """The same values, and the same gradients for one random upstream gradient."""
    upstream = [leaf(*y.shape).detach().to(y.dtype) for y in expected]
    ours, theirs = ([*it, *torch.autograd.grad(it, leaves, upstream)] for it in (results, expected))
    torch.testing.assert_close(ours, theirs, rtol=1e-11, atol=1e-11)
