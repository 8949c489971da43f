"""Records ops for Paddle's autograd, as `PyLayer`s.

A *pattern* has a letter for each argument: `g` for a tensor that needs a gradient, `n` for numbers
that stand for a tensor, and `-` for the rest. There is a layer for each op and
pattern, so that a call has nothing left to work out.

A layer is applied to the tensors that need a gradient, as one tuple, and to `(args, *extra)`, in
which Paddle finds no tensor. With more than one input, it would fail in any `paddle.grad` that asks
for only some of them.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import paddle
from paddle.autograd import PyLayer

from opsmith._gradient import beyond_order, gradient_plan, picker, snapshot
from opsmith._native import Op, paddle_pattern, paddle_versions
from opsmith._paddle import passes
from opsmith._signature import signature

Values = tuple[Any, ...]
Run = Callable[..., tuple[Values, bool]]

is_grad_enabled: Callable[[], bool] = paddle.framework.core._has_grad


class _Recorders(dict[tuple[Op, bytes], Callable[..., Values]]):
    """For an op and a pattern, the `apply` of its layer, which gives all results."""

    def __missing__(self, key: tuple[Op, bytes]) -> Callable[..., Values]:
        op, pattern = key
        self[key] = recorder = _layer(op, op, 0, pattern.decode(), None).apply
        return recorder


recorders = _Recorders()


def record(
    op: Op,
    args: Values,
    *extra: Any,
    run: Run | None = None,
    root: Op | None = None,
    order: int = 0,
) -> Values:
    """Records `run(args, *extra)` as a call of `op`, which is `root` or one of its derivatives."""
    pattern = paddle_pattern(op, args).decode()
    tensors = tuple(arg for arg, letter in zip(args, pattern, strict=True) if letter == "g")
    if not tensors:
        return (run or op.run)(args, *extra)[0]
    return _layer(root or op, op, order, pattern, run).apply(tensors, (args, *extra))


def reads_results(op: Op) -> list[int]:
    """The positions of the results that an op's gradient reads."""
    plan, first = gradient_plan(op), len(op.arg_names)
    sources = (at - first for at in plan.sources) if plan else ()
    return [at for at in sources if 0 <= at < len(op.return_names)]


@cache
def _layer(root: Op, op: Op, order: int, pattern: str, run: Run | None) -> "_Layer":
    return _Layer(root, op, order, pattern, run or op.run)


class _Layer:
    def __init__(self, root: Op, op: Op, order: int, pattern: str, run: Run) -> None:
        self.root, self.op, self.order, self.run = root, op, order, run
        self.plan = plan = gradient_plan(op) if order < root.grad_order else None
        returns = signature(op).returns
        self.integers = [at for at, result in enumerate(returns) if not result.tensor.is_float]
        self.has_numbers = "n" in pattern
        self.results_read = reads_results(op) if plan else []
        # A saved result has no history, or it would keep its own node alive. So a second derivative
        # runs the op again, for which it needs all arguments.
        self.reruns = bool(self.results_read) and order + 2 <= root.grad_order
        sources = plan.sources if plan else []
        kept = [at for at in range(len(pattern)) if self.reruns or at in sources]
        self.keep = picker(kept)

        if plan:
            results = [len(pattern) + at for at in self.results_read]
            upstreams = range(len(pattern) + len(returns), len(pattern) + 2 * len(returns))
            held = [*kept, *results, *upstreams]
            self.arrange = picker([held.index(at) for at in sources])
            self.run_gradient = plan.op.run
            self.wanted = [pattern[at] == "g" for at in plan.targets]
            # The position after the last stands for None.
            gradients = {at: k for k, at in enumerate(plan.targets)}
            tensors = [at for at, letter in enumerate(pattern) if letter == "g"]
            self.place = picker([gradients.get(at, len(plan.targets)) for at in tensors])

        passes.watch()
        self.is_single = len(returns) == 1
        self.apply: Callable[..., Values] = self._make_class()
        if self.integers:
            self.apply = partial(self._apply_with_integers, self.apply)

    def _make_class(self) -> Any:
        name = f"opsmith_{self.op.name}"
        layer: Any = type(name, (PyLayer,), {"forward": staticmethod(self._forward)})
        backward = self._backward if self.plan else self._refuse
        layer._backward_function.backward = lambda ctx, *upstreams: backward(ctx, upstreams)
        return layer.apply

    def _apply_with_integers(self, apply: Callable[..., Values], *args: Any) -> Values:
        # A context that marked them would hold them, and with them its own node.
        results = apply(*args)
        for at in self.integers:
            if results[at] is not None:
                results[at].stop_gradient = True
        return results

    def _forward(self, ctx: Any, tensors: Values, call: Values) -> Values:
        results, in_float64 = self.run(*call)
        saved = self.keep(call[0])
        if self.has_numbers:
            saved = tuple(map(snapshot, saved))
        if self.results_read:
            saved += tuple(_detached(results[at]) for at in self.results_read)
        ctx.state = saved, paddle_versions(saved), in_float64
        if not self.is_single:
            ctx.materialize_grads = False
            ctx.results = [None if it is None else (it.shape, it.dtype) for it in results]
        return results

    def _backward(self, ctx: Any, upstreams: Values) -> Values:
        if ctx.state is None:
            raise RuntimeError(
                f"{self.root.name}: an earlier backward() has freed what its gradient needs. "
                "Give that one retain_graph=True"
            )
        saved, versions, in_float64 = ctx.state
        if (contexts := passes.current.contexts) is not None:
            contexts.append(ctx)
            if not passes.current.retains_graph:
                ctx.state = None
        if paddle_versions(saved) != versions:
            raise RuntimeError(
                f"{self.root.name}: a tensor that its gradient needs has been modified by an "
                "inplace operation"
            )
        if not self.is_single:
            upstreams = self._complete(upstreams, ctx.results)
        if is_grad_enabled():
            gradients = self._record_gradient(saved, upstreams, in_float64)
        else:
            args = self.arrange(saved + upstreams)
            gradients = self.run_gradient(args, (in_float64, self.wanted))[0]
        return (self.place((*gradients, None)),)

    def _complete(self, upstreams: Values, results: list[Any]) -> Values:
        """Paddle leaves out those of absent results, and gives None for unused ones."""
        assert self.plan
        given = iter(upstreams)
        complete = [result and next(given) for result in results]
        unused = all(upstream is None for upstream in complete)
        for at in range(len(results)) if unused else self.plan.required:
            if complete[at] is None and results[at]:
                complete[at] = paddle._C_ops.full(results[at][0], 0, results[at][1], _CPU)
        return tuple(complete)

    def _record_gradient(self, saved: Values, upstreams: Values, in_float64: bool) -> Values:
        assert self.plan
        if self.reruns:
            args = saved[: -len(self.results_read)]
            results = record(self.op, args)
            saved = args + tuple(results[at] for at in self.results_read)
        # The next order reads some gradients, whether they are wanted now or not.
        read = reads_results(self.plan.op)
        wanted = [is_wanted or at in read for at, is_wanted in enumerate(self.wanted)]
        args = self.arrange(saved + upstreams)
        return record(
            self.plan.op, args, (in_float64, wanted), root=self.root, order=self.order + 1
        )

    def _refuse(self, ctx: Any, upstreams: Values) -> Values:
        """The last order is still recorded, so that the next is an error and not zero."""
        # A spec's own `backward` op may have a limit that comes sooner than the root's.
        raise beyond_order(self.root if self.order == self.root.grad_order else self.op)


_CPU = paddle.CPUPlace()


def _detached(tensor: Any) -> Any:
    return None if tensor is None else tensor.detach()
