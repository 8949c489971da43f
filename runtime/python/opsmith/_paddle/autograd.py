"""Records ops for Paddle's autograd, as `PyLayer`s. The native module runs the usual case.

A *pattern* has a byte for each argument, which is 1 for a tensor that needs a gradient. There is a
layer for each op and pattern, so that a call has nothing left to work out.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import paddle
from paddle.autograd import PyLayer

from opsmith._gradient import beyond_order, gradient_plan, limiting_op, snapshot
from opsmith._native import Op, PaddleLayer
from opsmith._paddle import passes
from opsmith._signature import signature

Values = tuple[Any, ...]
Types = list[tuple[list[int], Any] | None]

is_grad_enabled: Callable[[], bool] = paddle.framework.core._has_grad


class _Layers(dict[tuple[Op, bytes], PaddleLayer]):
    def __missing__(self, key: tuple[Op, bytes]) -> PaddleLayer:
        op, pattern = key
        self[key] = layer = _layer(op, op, 0, pattern)
        return layer


layers = _Layers()
"""The layer of a user's op, for a pattern."""


def record(op: Op, args: Values, outcome: tuple[Values, bool], root: Op, order: int) -> Values:
    """Gives the outcome of `op.run` its history. `op` is that derivative of `root`."""
    pattern = bytes(isinstance(arg, paddle.Tensor) and not arg.stop_gradient for arg in args)
    if any(pattern):
        _layer(root, op, order, pattern).record(args, *outcome)
    return outcome[0]


def reads_results(op: Op) -> list[int]:
    """The positions of the results that an op's gradient reads."""
    plan, first = gradient_plan(op), len(op.arg_names)
    sources = (at - first for at in plan.sources) if plan else ()
    return [at for at in sources if 0 <= at < len(op.return_names)]


@cache
def _layer(root: Op, op: Op, order: int, pattern: bytes) -> PaddleLayer:
    passes.watch()
    return PaddleLayer(Plan(root, op, order, pattern))


class Plan:
    """What the native layer reads. Positions are in `(*args, *results, *upstreams)`."""

    def __init__(self, root: Op, op: Op, order: int, pattern: bytes) -> None:
        self.root, self._op, self._order = root, op, order
        self._plan = plan = gradient_plan(op) if order < root.grad_order else None
        layer: Any = type(f"opsmith_{op.name}", (PyLayer,), {"forward": PaddleLayer.forward})
        self.apply, self.snapshot = layer.apply, snapshot

        returns = signature(op).returns
        self.result_count = len(returns)
        self.integers = [at for at, result in enumerate(returns) if not result.tensor.is_float]
        self.inputs = [at for at, is_needed in enumerate(pattern) if is_needed]
        self.gradient = plan.op if plan else None
        self.sources = plan.sources if plan else []
        targets = plan.targets if plan else []
        self.wanted = [at in self.inputs for at in targets]
        # Which of the gradient op's results goes to each input.
        self.places = [targets.index(at) if at in targets else None for at in self.inputs]

        # A saved result has no history. So a second derivative runs the op again, on all arguments.
        self._reruns = bool(reads_results(op)) and order + 2 <= root.grad_order
        needed = {*self.sources, *(range(len(pattern)) if self._reruns else ())}
        self.kept = [at for at in range(len(pattern) + len(returns)) if at in needed]

    def describe(self, results: Values) -> Types:
        return [None if result is None else (result.shape, result.dtype) for result in results]

    def differentiate(
        self, saved: Values, upstreams: Values, types: Types | None, in_float64: bool
    ) -> Values:
        root, op, plan = self.root, self._op, self._plan
        if plan is None:
            # The last order is still recorded, so that the next is an error and not zero.
            raise beyond_order(limiting_op(root, op, self._order))
        if all(upstream is None for upstream in upstreams):
            return (None,) * len(plan.targets)
        if types:
            upstreams = _complete(upstreams, types, plan.required)

        if not is_grad_enabled():
            args = tuple((saved + upstreams)[at] for at in plan.sources)
            return plan.op.run(args, (in_float64, self.wanted))[0]
        if self._reruns:
            args = saved[: -self.result_count]
            saved = args + record(op, args, op.run(args), root, self._order)
        args = tuple((saved + upstreams)[at] for at in plan.sources)
        # The next order reads some gradients, whether they are wanted now or not.
        read = reads_results(plan.op)
        wanted = [is_wanted or at in read for at, is_wanted in enumerate(self.wanted)]
        return record(plan.op, args, plan.op.run(args, (in_float64, wanted)), root, self._order + 1)


def _complete(upstreams: Values, types: Types, required: list[int]) -> Values:
    """Paddle leaves out those of absent results, and gives None for unused ones."""
    given = iter(upstreams)
    place = next(upstream.place for upstream in upstreams if upstream is not None)
    complete = [kind and next(given) for kind in types]
    for at in required:
        if complete[at] is None and (kind := types[at]):
            complete[at] = paddle._C_ops.full(kind[0], 0, kind[1], place)
    return tuple(complete)
