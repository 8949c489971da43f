"""Records ops for PyTorch's autograd.

An op and each of its gradient ops get one `autograd.Function`. It has the old style, with a `ctx`
in `forward`, which costs a fraction of the new one.
"""

from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any

import torch
from torch import Tensor, is_grad_enabled

from opsmith._gradient import GradientPlan, beyond_order, gradient_plan, snapshot
from opsmith._native import Op

Values = tuple[Any, ...]


def recorder(op: Op) -> Callable[..., Values]:
    """A function that takes an op's arguments, and gives all its results with their history."""
    return _derivative(op, op, 0).apply


def needs_gradient(args: Sequence[Any]) -> bool:
    return is_grad_enabled() and any(isinstance(arg, Tensor) and arg.requires_grad for arg in args)


def _derivative(root: Op, op: Op, order: int) -> "_Derivative":
    plan = gradient_plan(op) if order < root.grad_order else None
    if plan is None:
        # A spec's own `backward` op may have a limit that comes sooner than the root's.
        return _Derivative(op, order, limited_by=root if order == root.grad_order else op)
    return _Differentiable(op, order, plan, _derivative(root, plan.op, order + 1))


class _Derivative:
    """The op that gives a derivative of some order, where order 0 is the user's op.

    Above order 0, `apply` takes one more argument: what `Op.run` inherits from the forward call.
    This base class is the last order. It is still recorded, so that the next is an error, not zero.
    """

    def __init__(self, op: Op, order: int, limited_by: Op) -> None:
        self.run = op.run
        self.order = order
        self.limited_by = limited_by
        self.results_read: list[int] = []
        methods = {"forward": staticmethod(self.forward), "backward": staticmethod(self.backward)}
        function: Any = type(op.name, (torch.autograd.Function,), methods)
        self.apply: Callable[..., Values] = function.apply

    def forward(self, ctx: Any, *args: Any) -> Values:
        ctx.set_materialize_grads(False)
        return self.run(args[:-1], args[-1])[0]

    def backward(self, ctx: Any, *upstreams: Any) -> Values:
        raise beyond_order(self.limited_by)


class _Differentiable(_Derivative):
    def __init__(self, op: Op, order: int, plan: GradientPlan, gradient: _Derivative) -> None:
        super().__init__(op, order, limited_by=op)
        self.gradient = gradient
        self.targets = plan.targets
        # An only result always has an upstream gradient when there is anything to do.
        self.required = plan.required if len(op.return_names) > 1 else []

        first_result = len(op.arg_names)
        first_upstream = first_result + len(op.return_names)
        results = [at for at in plan.sources if first_result <= at < first_upstream]
        self.results_read = [at - first_result for at in results] + plan.required
        tensors = [at for at in plan.sources if at in op.tensor_positions] + results
        attributes = [at for at in plan.sources if at < first_result and at not in tensors]
        self.pick_tensors = _picker(tensors)
        self.pick_attributes = _picker(attributes)
        held = [
            *tensors,
            *attributes,
            *range(first_upstream, first_upstream + len(op.return_names)),
        ]
        self.arrange = _picker([held.index(at) for at in plan.sources])

    def forward(self, ctx: Any, *args: Any) -> Values:
        if self.order:
            args, inherited = args[:-1], args[-1]
            results, in_float64 = self.run(args, inherited)
        else:
            results, in_float64 = self.run(args)

        tensors, numbers = self.pick_tensors(args + results), None
        for tensor in tensors:
            if not isinstance(tensor, Tensor) and tensor is not None:
                tensors, numbers = _split_numbers(tensors)
                break
        ctx.save_for_backward(*tensors)
        ctx.set_materialize_grads(False)
        zeros = _describe_zeros(results, self.required) if self.required else None
        ctx.opsmith_state = self.pick_attributes(args), numbers, zeros, in_float64
        return results

    def backward(self, ctx: Any, *upstreams: Any) -> Values:
        needed = ctx.needs_input_grad
        gradients: list[Tensor | None] = [None] * len(needed)
        if upstreams[0] is None and all(upstream is None for upstream in upstreams):
            return tuple(gradients)

        tensors = ctx.saved_tensors
        attributes, numbers, zeros, in_float64 = ctx.opsmith_state
        if numbers:
            tensors = tuple(numbers.get(at, tensor) for at, tensor in enumerate(tensors))
        if zeros:
            upstreams = _with_zeros(upstreams, zeros)
        args = self.arrange(tensors + attributes + upstreams)

        wanted = [needed[at] for at in self.targets]
        if needs_gradient(args):
            # The next order reads these, whether they are wanted now or not.
            for at in self.gradient.results_read:
                wanted[at] = True
            results = self.gradient.apply(*args, (in_float64, wanted))
        else:
            results = self.gradient.run(args, (in_float64, wanted))[0]
        for position, at in enumerate(self.targets):
            if needed[at]:
                gradients[at] = results[position]
        return tuple(gradients)


def _picker(positions: list[int]) -> Callable[[Values], Values]:
    """An `itemgetter` that gives a tuple for any number of positions."""
    if len(positions) > 1:
        return itemgetter(*positions)
    return itemgetter(slice(positions[0], positions[0] + 1) if positions else slice(0))


def _split_numbers(values: Values) -> tuple[Values, dict[int, Any]]:
    """Takes out the numbers and lists that stand for tensors, since PyTorch cannot save them."""
    numbers = {
        at: snapshot(value) for at, value in enumerate(values) if not isinstance(value, Tensor)
    }
    return tuple(None if at in numbers else value for at, value in enumerate(values)), numbers


Zeros = list[tuple[int, torch.Size, torch.dtype]]


def _describe_zeros(results: Values, positions: list[int]) -> Zeros:
    return [
        (at, results[at].shape, results[at].dtype) for at in positions if results[at] is not None
    ]


def _with_zeros(upstreams: Values, zeros: Zeros) -> Values:
    """Fills in the missing gradients that cannot be None, each as a view of one zero."""
    filled = list(upstreams)
    for at, shape, dtype in zeros:
        if filled[at] is None:
            filled[at] = torch.zeros((), dtype=dtype, device="cpu").expand(shape)
    return tuple(filled)
