"""What the tests of PyTorch share."""

import io
from functools import cache
from pathlib import Path

import numpy as np
import torch
from support import as_tuple
from support.cases import CASES
from torch.testing import assert_close

import opsmith

SPEC = Path(__file__).with_name("ops.yaml")


@cache
def own():
    return opsmith.load(SPEC, name="kinds")


def randn(*shape, grad=False, dtype=torch.float64):
    generator = torch.Generator().manual_seed(hash((*shape, len(shape))) % 2**31)
    return torch.randn(shape, generator=generator, dtype=dtype).requires_grad_(grad)


def case_arguments(name, b=3, n=5, dtype=np.float64):
    """Each float tensor requires a gradient."""
    args = CASES[name].arguments(b, n, dtype if dtype.__name__ in CASES[name].dtypes else "float32")
    tensors = [torch.tensor(x) if isinstance(x, np.ndarray) else x for x in args]
    return [x.requires_grad_() if is_float(x) else x for x in tensors]


def is_float(value):
    return isinstance(value, torch.Tensor) and value.is_floating_point()


def values_and_gradients(function, *args):
    results = as_tuple(function(*args))
    leaves = [x for x in args if is_float(x) and x.requires_grad]
    used = [y for y in results if y.requires_grad]
    upstreams = [randn(*y.shape, dtype=y.dtype) for y in used]
    return results, torch.autograd.grad(used, leaves, upstreams, allow_unused=True) if used else ()


def assert_like(function, reference, *args):
    assert_close(values_and_gradients(function, *args), values_and_gradients(reference, *args))


def compiled(function, backend="aot_eager"):
    torch.compiler.reset()
    return torch.compile(function, backend=backend, fullgraph=True, dynamic=True)


class Module(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *args):
        return self.function(*args)


def saved_and_loaded(program):
    saved = io.BytesIO()
    torch.export.save(program, saved)
    saved.seek(0)
    return torch.export.load(saved).module()
