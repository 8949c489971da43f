"""The derivative of one call, applied backwards or forwards."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
from jax.interpreters import ad

from opsmith._gradient import beyond_order
from opsmith._jax.node import Node, Operand
from opsmith._jax.primitive import bind

ByPosition = dict[int, Any]


@dataclass(frozen=True)
class Slope:
    """What it saves is the call's operands, and then the results that its gradient reads."""

    node: Node
    mapped: int
    moving: tuple[int, ...]
    """The arguments that have a tangent."""
    moved: tuple[int, ...]
    """The returns that get one."""
    avals: tuple[Any, ...]
    """Of those returns' tangents."""

    @staticmethod
    def results_read(node: Node) -> list[int]:
        plan, returns = node.kernel.plan, node.kernel.signature.returns
        sources = plan.sources if plan else []
        return [
            at
            for at, result in enumerate(returns)
            if len(node.args) + at in sources
            and (result.like is None or result.like in node.positions)
            and (result.condition is None or node.wanted[at])
        ]

    def pull_back(self, targets: list[int], saved: list[Any], upstreams: list[Any]) -> list[Any]:
        """The gradients of some arguments. An upstream gradient is None where it is zero."""
        args = self._args(saved)
        gradients = self._gradients(targets, saved, dict(zip(self.moved, upstreams, strict=True)))
        return [_sum_shared(gradients[at], jnp.shape(args[at])[: self.mapped]) for at in targets]

    def push_forward(self, saved: list[Any], tangents: list[Any]) -> list[Any]:
        """Forward mode has no kernel, but the gradient of the gradient op can stand in."""
        kernel = self.node.kernel
        if kernel.gradient is None:
            raise beyond_order(kernel.limited_by)
        if kernel.gradient.gradient:
            # The pullback is linear in the upstream gradients, so its own pullback is the tangent.
            zeros = list(map(ad.zeros_like_aval, self.avals))
            _, transpose = jax.vjp(lambda it: self.pull_back(list(self.moving), saved, it), zeros)
            return list(transpose(tangents)[0])
        if kernel.is_derived:
            return self._push_through_gradient(saved, dict(zip(self.moving, tangents, strict=True)))
        if kernel.root.grad_order == 1:
            advice = "needs a spec with grad_order: 2. Use"
        else:
            advice = "cannot go through a backward op. Use"
        raise NotImplementedError(
            f"{kernel.root.name}: forward mode, as in jax.jvp, {advice} jax.vjp, jax.grad or "
            "jax.jacrev"
        )

    def beyond_forward_mode(self) -> Exception:
        kernel = self.node.kernel
        if kernel.root.grad_order < kernel.order + 2:
            return beyond_order(kernel.root)
        return NotImplementedError(
            f"{kernel.root.name}: a forward-mode derivative cannot be differentiated again. "
            "Take the reverse-mode one first, as jax.hessian does"
        )

    def _push_through_gradient(self, saved: list[Any], tangents: ByPosition) -> list[Any]:
        """A derived gradient is linear in its upstream gradients. Its slope in the op's own
        arguments is a Hessian, which is symmetric, and so may be applied backwards."""
        node, returns = self.node, self.node.kernel.signature.returns
        assert node.kernel.parent
        first_upstream = len(node.kernel.parent.signature.args)
        terms = []
        if min(tangents) < first_upstream:
            upstreams = {at: tangents.get(it.like or 0) for at, it in enumerate(returns)}
            targets = [returns[at].like or 0 for at in self.moved]
            terms.append(list(map(self._gradients(targets, saved, upstreams).get, targets)))
        if max(tangents) >= first_upstream:
            operands = [
                it
                if at < first_upstream
                else tangents[at]
                if at in tangents
                else jnp.zeros_like(it)
                for at, it in zip(node.positions, saved, strict=True)
            ]
            terms.append(bind(node, operands, self.mapped))
        return [sum(others, first) for first, *others in zip(*terms, strict=True)]

    def _gradients(self, targets: list[int], saved: list[Any], upstreams: ByPosition) -> ByPosition:
        """Calls the gradient op. Each result has all the mapped axes."""
        node, kernel = self.node, self.node.kernel
        plan, gradient = kernel.plan, kernel.gradient
        if plan is None or gradient is None:
            raise beyond_order(kernel.limited_by)
        args, count = self._args(saved), len(node.wanted)
        results = dict(zip(self.results_read(node), saved[len(node.positions) :], strict=True))
        zeros = {at: self._zeros(at, args) for at in plan.required if upstreams.get(at) is None}
        arrays = [it.get(at) for it in (results, upstreams | zeros) for at in range(count)]

        values = [*args, *arrays]
        static = [*node.args, *(None if it is None else Operand.ARRAY for it in arrays)]
        call = replace(
            node,
            kernel=gradient,
            args=tuple(static[at] for at in plan.sources),
            wanted=tuple(at in targets for at in plan.targets),
        )
        found = bind(call, [values[plan.sources[at]] for at in call.positions], self.mapped)
        return dict(zip((plan.targets[at] for at in call.result_positions), found, strict=True))

    def _zeros(self, position: int, args: list[Any]) -> Any:
        """For an upstream gradient that cannot be None."""
        if position in self.moved:
            return ad.zeros_like_aval(self.avals[self.moved.index(position)])
        like = self.node.kernel.signature.returns[position].like
        return None if like is None or args[like] is None else jnp.zeros_like(args[like])

    def _args(self, saved: Sequence[Any]) -> list[Any]:
        return self.node.with_operands(saved[: len(self.node.positions)])

    def __repr__(self) -> str:
        return repr(self.node)


def _sum_shared(gradient: Any, leading: tuple[Any, ...]) -> Any:
    """Adds up the gradients of all the mapped calls that shared an operand."""
    axes = [axis for axis, length in enumerate(leading) if length != gradient.shape[axis]]
    return jnp.sum(gradient, axes, keepdims=True) if axes else gradient
