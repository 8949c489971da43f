"""Forward mode, from the gradient ops of one order more.

A gradient op `G(x, u)` is linear in its upstream gradient `u`. So the tangent of the op for `dx` is
the gradient of `G` with respect to `u`, for the upstream gradient `dx`. Second derivatives are
symmetric, so the tangent of `G` itself is `G(x, du)` plus its gradient with respect to `x`.
"""

from collections.abc import Sequence

from torch import Tensor

from opsmith._torch.derivative import Blank, Derivative, zeros
from opsmith._torch.mode import Mode, Values

Tangents = Sequence[Tensor | None]


def push_forward(
    derivative: Derivative, values: Values, blanks: Sequence[Blank], tangents: Tangents, mode: Mode
) -> Values:
    """The tangents of a call's results. `values` are its arguments and results."""
    if all(result is None for result in values[len(tangents) :]):
        return values[len(tangents) :]
    rule = _of_gradient if derivative.order else _of_op
    found = rule(derivative, values, blanks, tangents, mode)
    return tuple(
        None
        if result is None or not result.is_floating_point()
        else result.new_zeros(result.shape)
        if found.get(position) is None
        else found[position]
        for position, result in enumerate(values[len(tangents) :])
    )


def _of_op(
    op: Derivative, values: Values, blanks: Sequence[Blank], tangents: Tangents, mode: Mode
) -> dict[int, Tensor]:
    gradient = op.gradient
    if gradient is None or gradient.gradient is None:
        raise _needs_order(op)
    model = next(value for value in values[len(tangents) :] if value is not None)
    upstreams = [zeros(model, blank) for blank in blanks]
    args, mode = op.gradient_call(dict(enumerate(values)), upstreams, mode)
    results = gradient.call(args, mode) if gradient.results_read else ()
    needed = [source >= op.first_upstream for source in op.sources]
    found = gradient.pull_back(
        dict(enumerate(args + results)),
        [None if values[at] is None else (values[at].shape, values[at].dtype) for at in op.targets],
        [tangents[at] for at in op.targets],
        needed,
        mode,
    )
    return {op.sources[at] - op.first_upstream: tangent for at, tangent in found.items()}


def _of_gradient(
    gradient: Derivative, values: Values, blanks: Sequence[Blank], tangents: Tangents, mode: Mode
) -> dict[int, Tensor]:
    op = gradient.forward
    assert op is not None
    first_result = len(op.signature.args)
    position_of = {source: at for at, source in enumerate(op.sources)}
    arg_tangents = [tangents[position_of[target]] for target in op.targets]
    found: dict[int, Tensor] = {}
    if any(tangent is not None for tangent in arg_tangents):
        if gradient.gradient is None:
            raise _needs_order(gradient)
        needed = [source < op.first_upstream for source in op.sources]
        found = gradient.pull_back(dict(enumerate(values)), blanks, arg_tangents, needed, mode)
    totals = {k: found.get(position_of[target]) for k, target in enumerate(op.targets)}

    # A `backward` op may read results, whose share flows back through the op once more.
    args, upstreams = list(values[: len(tangents)]), []
    for result in range(op.result_count):
        at = position_of.get(op.first_upstream + result)
        if at is not None and args[at] is not None:
            share = _add(tangents[at], found.get(position_of.get(first_result + result, -1)))
            upstreams.append(share)
            args[at] = zeros(args[at], (args[at].shape, args[at].dtype)) if share is None else share
    if any(upstream is not None for upstream in upstreams):
        for k, linear in enumerate(gradient.call(tuple(args), mode)):
            totals[k] = _add(totals[k], linear)
    return {k: total for k, total in totals.items() if total is not None}


def _add(a: Tensor | None, b: Tensor | None) -> Tensor | None:
    return a if b is None else b if a is None else a + b


def _needs_order(derivative: Derivative) -> RuntimeError:
    root = derivative.root
    if derivative.order < 2 and root.grad_order < 2:
        problem = "needs grad_order: 2 in its spec"
    elif derivative.order < 2:
        problem = "needs a gradient of its backward op, which grad_order does not offer"
    else:
        problem = "cannot go over forward mode or a second derivative, as grad_order is 2"
    return RuntimeError(f"{root.name}: forward-mode differentiation {problem}")
