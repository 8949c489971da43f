"""One op on one set of arguments, and the sides that compete on it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor
from workloads import WORKLOADS, is_float

# gpu-check takes this file to where NumPy may be missing.
if TYPE_CHECKING:
    from numpy.typing import NDArray


@dataclass
class Problem:
    op: str
    args: tuple[Any, ...]
    # One gradient for each result, or None to run the forward pass alone.
    upstream: Sequence[Tensor] | None

    def widened(self) -> "Problem":
        """The same in float64."""
        args = tuple(x.double() if is_float(x) else x for x in self.args)
        return Problem(self.op, args, self.upstream and [g.double() for g in self.upstream])


@dataclass
class Side:
    """`run` gives the results, then the float arguments' gradients if there is an upstream."""

    name: str
    run: Callable[[], Any]
    to_tensor: Callable[[Any], Tensor] = torch.as_tensor

    def outputs(self) -> list[Tensor]:
        return [self.to_tensor(value).detach() for value in as_tuple(self.run())]


def torch_side(name: str, function: Callable[..., Any], problem: Problem) -> Side:
    upstream = problem.upstream
    if upstream is None:
        return Side(name, partial(function, *problem.args))
    args = [x.detach().requires_grad_() if is_float(x) else x for x in problem.args]
    leaves = [x for x in args if is_float(x)]

    def run() -> tuple[Tensor, ...]:
        results = as_tuple(function(*args))
        return *results, *torch.autograd.grad(results, leaves, upstream)

    return Side(name, run)


def numpy_side(name: str, op: Callable[..., Any], problem: Problem) -> Side:
    """An op of float tensors, on NumPy arrays, with its gradients from `opsmith.vjp`."""
    import opsmith

    args = [to_array(x) if isinstance(x, Tensor) else x for x in problem.args]
    if problem.upstream is None:
        return Side(name, partial(op, *args), from_array)
    upstream = [to_array(g) for g in problem.upstream]

    def run() -> tuple[Any, ...]:
        results, pull_back = opsmith.vjp(op, *args)
        return *as_tuple(results), *pull_back(*upstream)

    return Side(name, run, from_array)


def in_place_side(name: str, op: Callable[..., Any], problem: Problem) -> Side:
    """Each call goes on from the last, in tensors of its own."""
    args = [x.clone() if isinstance(x, Tensor) else x for x in problem.args]
    return Side(name, partial(op, *args))


def to_array(x: Tensor) -> "NDArray[Any]":
    from ml_dtypes import bfloat16

    is_bfloat16 = x.dtype == torch.bfloat16
    return x.view(torch.uint16).numpy().view(bfloat16) if is_bfloat16 else x.numpy()


def from_array(x: "NDArray[Any]") -> Tensor:
    if x.dtype.name == "bfloat16":
        return torch.from_numpy(x.view("uint16")).view(torch.bfloat16)
    return torch.from_numpy(x)


def pose(op: str, args: tuple[Any, ...], results: Any, which_pass: str) -> Problem:
    """Makes a problem. For the backward pass, it draws a gradient for each of `results`."""
    if which_pass == "forward":
        return Problem(op, args, None)
    dtype = next(x.dtype for x in args if is_float(x))
    upstream, wide = [torch.randn(y.shape) for y in as_tuple(results)], WORKLOADS[op].wide_results
    return Problem(op, args, [g if k in wide else g.to(dtype) for k, g in enumerate(upstream)])


def copy_side(traffic: int) -> Side:
    """A copy on all threads that reads and writes `traffic` bytes in all."""
    source = torch.ones(max(traffic // 8, 1))
    return Side("copy", partial(torch.empty_like(source).copy_, source))


def least_traffic(problem: Problem, outputs: Sequence[Tensor]) -> int:
    """The bytes moved if each pass reads its inputs once and writes its outputs once."""
    traffic = total_bytes(problem.args) + total_bytes(outputs)
    if problem.upstream is not None:
        linear = WORKLOADS[problem.op].linear
        reread = [x for x in problem.args if not (linear and is_float(x))]
        traffic += total_bytes(problem.upstream) + total_bytes(reread)
    return traffic


def total_bytes(values: Iterable[object]) -> int:
    return sum(x.nbytes for x in values if isinstance(x, Tensor))


def as_tuple(results: Any) -> tuple[Any, ...]:
    return tuple(results) if isinstance(results, tuple | list) else (results,)
