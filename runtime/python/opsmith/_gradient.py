"""How to call an op's gradient, in any framework."""

from collections.abc import Callable
from operator import itemgetter
from typing import Any, NamedTuple

from opsmith._native import Op


class GradientPlan(NamedTuple):
    """Where the arguments of a gradient op come from, and whose gradients it returns."""

    op: Op
    sources: list[int]
    """Where each of its arguments is in `(*args, *results, *upstreams)`."""
    targets: list[int]
    """For each of its returns, the position of the argument whose gradient that is."""
    required: list[int]
    """The results whose upstream gradient cannot be None, so that zeros must stand in."""


def gradient_plan(op: Op) -> GradientPlan | None:
    """None if there is nothing to differentiate."""
    found = op.gradient()
    if found is None:
        return None
    gradient, sources, targets = found
    first_upstream = len(op.arg_names) + len(op.return_names)
    optional = gradient.optional_positions
    required = [
        source - first_upstream
        for position, source in enumerate(sources)
        if source >= first_upstream and position not in optional
    ]
    return GradientPlan(gradient, sources, targets, required)


def beyond_order(op: Op) -> RuntimeError:
    """The error for a derivative that the spec does not offer."""
    order = op.grad_order
    wanted = ("a gradient", "a second derivative", "a third derivative")[order]
    advice = f": give its spec grad_order: {order + 1}" if order < 2 else ""
    return RuntimeError(f"{op.name}: {wanted} was asked for, but grad_order is {order}{advice}")


def limiting_op(root: Op, derivative: Op, order: int) -> Op:
    """Whose `grad_order` ends at this derivative. A spec's own `backward` op may end sooner."""
    return root if order == root.grad_order else derivative


def snapshot(value: Any) -> Any:
    """Copies nested lists, which could change before the gradient reads them."""
    if isinstance(value, list | tuple):
        return [snapshot(item) for item in value]
    return value


def picker(positions: list[int]) -> Callable[[tuple[Any, ...]], tuple[Any, ...]]:
    """An `itemgetter` that gives a tuple for any number of positions."""
    if len(positions) > 1:
        return itemgetter(*positions)
    return itemgetter(slice(positions[0], positions[0] + 1) if positions else slice(0))
