"""Records ops for PyTorch's autograd.

An op and each of its gradient ops get one `autograd.Function`. It has the old style, with a `ctx`
in `forward`, which costs a fraction of the new one.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, is_grad_enabled

from opsmith._gradient import GradientPlan, beyond_order, gradient_plan, operands, snapshot
from opsmith._native import Op

Values = tuple[Any, ...]


def recorder(op: Op) -> Callable[..., Values]:
    """A function that takes an op's arguments, and gives all its results with their history."""
    return _Derivative(op, op, 0).apply


def needs_gradient(args: Sequence[Any]) -> bool:
    return is_grad_enabled() and any(isinstance(arg, Tensor) and arg.requires_grad for arg in args)


class _Derivative:
    """The op that gives the derivative of `root` of some order. Order 0 is `root` itself.

    Above order 0, `apply` takes one more argument: what `Op.run` inherits from the forward call.
    """

    def __init__(self, root: Op, op: Op, order: int) -> None:
        self.root = root
        self.op = op
        self.order = order
        self.arg_count = len(op.arg_names)
        self.plan = gradient_plan(op) if order < root.grad_order else None
        self.next = _Derivative(root, self.plan.op, order + 1) if self.plan else None
        self.results_read = self._results_read(self.plan) if self.plan else set()
        methods = {"forward": staticmethod(self.forward), "backward": staticmethod(self.backward)}
        function: Any = type(op.name, (torch.autograd.Function,), methods)
        self.apply: Callable[..., Values] = function.apply

    def _results_read(self, plan: GradientPlan) -> set[int]:
        """The results that must exist if the gradient is to be computed, whether wanted or not."""
        kept = {at - self.arg_count for _, at in plan.kept if at >= self.arg_count}
        return kept.union(plan.required)

    def forward(self, ctx: Any, *args: Any) -> Values:
        if self.order:
            args, inherited = args[:-1], args[-1]
            results, ctx.in_float64 = self.op.run(args, inherited)
        else:
            results, ctx.in_float64 = self.op.run(args)
        ctx.set_materialize_grads(False)
        plan = self.plan
        if plan is None:
            return results

        values = args + results
        tensors, constants = [], []
        for _, at in plan.kept:
            value = values[at]
            is_tensor = isinstance(value, Tensor)
            tensors.append(value if is_tensor else None)
            constants.append(None if is_tensor else snapshot(value))
        ctx.save_for_backward(*tensors)
        ctx.constants = constants
        # An only result always has a gradient when there is anything to do.
        if plan.required and len(results) > 1:
            ctx.required = [
                (at, result.shape, result.dtype)
                for at in plan.required
                if (result := results[at]) is not None
            ]
        return results

    def backward(self, ctx: Any, *upstreams: Any) -> Values:
        plan, following = self.plan, self.next
        if plan is None or following is None:
            # A spec's own `backward` op may have a limit that comes sooner.
            raise beyond_order(self.root if self.order == self.root.grad_order else self.op)
        needed = ctx.needs_input_grad
        gradients: list[Tensor | None] = [None] * len(needed)
        if all(upstream is None for upstream in upstreams):
            return tuple(gradients)
        if plan.required and len(upstreams) > 1:
            upstreams = _with_zeros(upstreams, ctx.required)

        kept = [
            constant if tensor is None else tensor
            for tensor, constant in zip(ctx.saved_tensors, ctx.constants, strict=True)
        ]
        args = operands(plan, kept, upstreams)
        wanted = [needed[at] for at in plan.targets]
        if needs_gradient(args):
            for at in following.results_read:
                wanted[at] = True
            results = following.apply(*args, (ctx.in_float64, wanted))
        else:
            results, _ = plan.op.run(args, (ctx.in_float64, wanted))
        for at, result in zip(plan.targets, results, strict=True):
            if needed[at]:
                gradients[at] = result
        return tuple(gradients)


def _with_zeros(upstreams: Values, required: list[tuple[int, torch.Size, torch.dtype]]) -> Values:
    """Fills in the missing gradients that cannot be None, each as a view of one zero."""
    filled = list(upstreams)
    for at, shape, dtype in required:
        if filled[at] is None:
            filled[at] = torch.zeros((), dtype=dtype, device="cpu").expand(shape)
    return tuple(filled)
