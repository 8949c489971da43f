"""Calls an op in each framework, with PyTorch's tensors in and out. They cross by DLPack."""

import importlib
from collections.abc import Callable, Sequence
from typing import Any

import torch
from problem import as_tuple
from torch import Tensor
from workloads import is_float

import opsmith

Call = Callable[[Callable[..., Any], Sequence[Any], Sequence[Tensor] | None], list[Tensor]]
"""It gives an op's results, and with an upstream for each, its float arguments' gradients too."""


def in_torch(
    op: Callable[..., Any], args: Sequence[Any], upstream: Sequence[Tensor] | None
) -> list[Tensor]:
    if upstream is None:
        return list(as_tuple(op(*args)))
    args = [x.detach().requires_grad_() if is_float(x) else x for x in args]
    results = as_tuple(op(*args))
    leaves = [x for x in args if is_float(x)]
    gradients = torch.autograd.grad(results, leaves, upstream, materialize_grads=True)
    return [y.detach() for y in (*results, *gradients)]


def with_jax(device: str) -> Call:
    import jax

    jax.devices(torch.device(device).type)
    jax.config.update("jax_enable_x64", True)

    def call(
        op: Callable[..., Any], args: Sequence[Any], upstream: Sequence[Tensor] | None
    ) -> list[Tensor]:
        values = convert(args, jax.numpy.from_dlpack)
        leaves = {at: values[at] for at, x in enumerate(args) if is_float(x)}

        def apply(leaves: dict[int, Any]) -> tuple[Any, ...]:
            return as_tuple(op(*(leaves.get(at, value) for at, value in enumerate(values))))

        if upstream is None:
            return [torch.from_dlpack(y) for y in jax.jit(apply)(leaves)]
        results, pull_back = jax.vjp(jax.jit(apply), leaves)
        (gradients,) = pull_back(tuple(convert(upstream, jax.numpy.from_dlpack)))
        return [torch.from_dlpack(y) for y in (*results, *(gradients[at] for at in leaves))]

    return call


def with_arrays(device: str) -> Call:
    """CuPy's, or NumPy's on the CPU."""
    arrays = importlib.import_module("numpy" if device == "cpu" else "cupy")

    def call(
        op: Callable[..., Any], args: Sequence[Any], upstream: Sequence[Tensor] | None
    ) -> list[Tensor]:
        results, pull_back = opsmith.vjp(op, *convert(args, arrays.from_dlpack))
        gradients = pull_back(*convert(upstream, arrays.from_dlpack)) if upstream else ()
        outputs = [y for y in (*as_tuple(results), *gradients) if y is not None]
        assert all(isinstance(y, arrays.ndarray) for y in outputs), "a result is of another type"
        return [torch.from_dlpack(y) for y in outputs]

    return call


def make_current(device: str) -> None:
    if device != "cpu":
        torch.cuda.set_device(torch.device(device).index or 0)


def convert(values: Sequence[Any], from_dlpack: Callable[[Tensor], Any]) -> list[Any]:
    return [from_dlpack(x) if isinstance(x, Tensor) else x for x in values]


MAKERS: dict[str, Callable[[str], Call]] = {
    "torch": lambda _: in_torch,
    "jax": with_jax,
    "arrays": with_arrays,
}
"""Each raises if its framework is missing, or cannot use the device."""
