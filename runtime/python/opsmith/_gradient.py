"""How to call an op's gradient, in any framework."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from opsmith._native import Op


class GradientPlan(NamedTuple):
    """Where the arguments of a gradient op come from, and whose gradients it returns.

    A slot is a position among the gradient op's arguments.
    """

    op: Op
    slot_count: int
    kept: tuple[tuple[int, int], ...]
    """Each slot that the forward call fills, with its position in `(*args, *results)`."""
    upstreams: tuple[tuple[int, int], ...]
    """Each slot for the gradient of a result, with that result's position."""
    required: tuple[int, ...]
    """The results whose gradient cannot be None, so that zeros must stand in."""
    targets: tuple[int, ...]
    """For each return of the gradient op, the position of the argument whose gradient it is."""


def gradient_plan(op: Op) -> GradientPlan | None:
    """None if there is nothing to differentiate."""
    found = op.gradient()
    if found is None:
        return None
    gradient, sources, targets = found
    first_upstream = len(op.arg_names) + len(op.return_names)
    slots = list(enumerate(sources))
    upstreams = tuple((slot, at - first_upstream) for slot, at in slots if at >= first_upstream)
    return GradientPlan(
        op=gradient,
        slot_count=len(slots),
        kept=tuple((slot, at) for slot, at in slots if at < first_upstream),
        upstreams=upstreams,
        required=tuple(at for slot, at in upstreams if slot not in gradient.optional_positions),
        targets=tuple(targets),
    )


def beyond_order(op: Op) -> RuntimeError:
    """The error for a derivative that the spec does not offer."""
    order = op.grad_order
    wanted = ("a gradient", "a second derivative", "a third derivative")[order]
    advice = f": give its spec grad_order: {order + 1}" if order < 2 else ""
    return RuntimeError(f"{op.name}: {wanted} was asked for, but grad_order is {order}{advice}")


def snapshot(value: Any) -> Any:
    """Copies nested lists, which could change before the gradient reads them."""
    if isinstance(value, list | tuple):
        return [snapshot(item) for item in value]
    return value


def operands(plan: GradientPlan, kept: Sequence[Any], upstreams: Sequence[Any]) -> tuple[Any, ...]:
    """The gradient op's arguments. `kept` has one value for each of `plan.kept`."""
    slots: list[Any] = [None] * plan.slot_count
    for (slot, _), value in zip(plan.kept, kept, strict=True):
        slots[slot] = value
    for slot, at in plan.upstreams:
        slots[slot] = upstreams[at]
    return tuple(slots)
