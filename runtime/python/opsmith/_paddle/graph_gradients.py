"""Adds a node's derivative to a static graph, when Paddle differentiates that graph.

Paddle's own rule for custom operators computes gradients that nobody wants, fails on tensors with
no axes, and makes every second derivative 0. So opsmith answers in its place.
"""

from collections.abc import Iterable, Sequence
from functools import wraps
from typing import Any

import paddle

from opsmith._gradient import beyond_order, gradient_plan, limiting_op
from opsmith._infer import Abstract
from opsmith._paddle import nodes, shim
from opsmith._paddle.autograd import reads_results
from opsmith._paddle.words import dtype_name, result_words

Groups = Sequence[Sequence[Any]]
"""Paddle has a list for each operand or result. Ours are all single values."""


def watch() -> None:
    core = paddle.framework.core
    call_vjp = core.call_vjp

    @wraps(call_vjp)
    def differentiate(operation: Any, *groups: Groups) -> Any:
        node = nodes.registered.get(operation.name().removeprefix("custom_op."))
        if node is None:
            return call_vjp(operation, *groups)
        values = ([group[0] for group in it] for it in groups)
        return [[gradient] for gradient in _gradients(node, operation.attrs()["words"], *values)]

    core.call_vjp = differentiate


def _gradients(
    node: nodes.Node,
    words: list[int],
    inputs: list[Any],
    outputs: list[Any],
    upstreams: list[Any],
    unwanted: list[bool],
) -> list[Any]:
    plan = gradient_plan(node.op) if node.order < node.root.grad_order else None
    if plan is None:
        raise beyond_order(limiting_op(node.root, node.op, node.order))
    args = _spread(node.args, inputs)
    pool = args + _spread(node.results, outputs) + _spread(node.results, upstreams)
    is_unwanted, read = _spread(node.args, unwanted), reads_results(plan.op)
    wanted = [
        args[at] is not None
        and "float" in dtype_name(args[at])
        # The next order reads some gradients, whether they are wanted now or not.
        and (not is_unwanted[at] or position in read)
        for position, at in enumerate(plan.targets)
    ]
    targets = [at for at, is_wanted in zip(plan.targets, wanted, strict=True) if is_wanted]
    if not targets:
        return [None] * len(inputs)

    derivative = nodes.derivative(node, wanted)
    operands = [pool[plan.sources[at]] for at in nodes.operands(derivative.args)]
    types = [Abstract(tuple(args[at].shape), dtype_name(args[at])) for at in targets]
    values = shim.add(derivative.name, operands, words, result_words(types))
    gradients = dict(zip(targets, values, strict=True))
    return [None if is_unwanted[at] else gradients.get(at) for at in nodes.operands(node.args)]


def _spread(slots: list[nodes.Slot], values: Iterable[Any]) -> list[Any]:
    """From a value for each operand to one for each slot."""
    by_position = dict(zip(nodes.operands(slots), values, strict=True))
    return [by_position.get(at) for at in range(len(slots))]
