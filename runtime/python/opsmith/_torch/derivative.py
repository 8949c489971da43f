"""An op and its gradient ops, as a chain, with how each is called."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from opsmith._dtypes import name_of
from opsmith._gradient import beyond_order, gradient_plan, limiting_op
from opsmith._native import Op, torch_run_if_plain
from opsmith._signature import signature
from opsmith._torch.mode import PLAIN, Mode, Values, as_tuple, bits
from opsmith._torch.numbers import constant

Blank = tuple[Sequence[Any], torch.dtype] | None
"""The shape and dtype of a result."""


class Derivative:
    """The op that gives a derivative of some order, where order 0 is the user's op."""

    # `operators` sets these. Only order 0 has a plain form, or one in place.
    plain: Any = None
    general: Any = None
    in_place: Any = None
    on_shard: Any = None

    def __init__(self, op: Op, forward: "Derivative | None" = None) -> None:
        self.op, self.forward = op, forward
        self.signature = signature(op)
        self.root: Op = forward.root if forward else op
        self.order: int = forward.order + 1 if forward else 0
        self.result_count = len(self.signature.returns)
        self.first_upstream = len(self.signature.args) + self.result_count
        plan = gradient_plan(op) if self.order < self.root.grad_order else None
        self.gradient = plan and Derivative(plan.op, self)
        self.sources, self.targets, self.required = plan[1:] if plan else ([], [], [])
        self.read = [at for at in self.sources if at < self.first_upstream]
        """Which of `(*args, *results)` the gradient reads."""
        self.results_read = bits(
            at in self.read for at in range(len(self.signature.args), self.first_upstream)
        )

    def chain(self) -> Iterator["Derivative"]:
        yield self
        if self.gradient:
            yield from self.gradient.chain()

    def inherited(self, mode: Mode) -> tuple[bool, list[bool]] | None:
        """What `Op.run` takes of a mode."""
        if not self.order:
            return None
        return mode.in_float64, [bool(mode.wanted >> at & 1) for at in range(self.result_count)]

    def run_if_plain(self, args: Values, mode: Mode) -> Values | None:
        """Runs the kernel, unless something has to see the call or record it."""
        if mode.loops:
            return None
        return torch_run_if_plain(self.op, args, self.inherited(mode), mode.weak)

    def call(self, args: Values, mode: Mode) -> Values:
        """Calls the operator through the dispatcher."""
        is_plain = not self.order and mode == PLAIN
        results = self.plain(*args) if is_plain else self.general(*args, *mode)
        return as_tuple(results, self.result_count)

    def pull_back(
        self,
        values: dict[int, Any],
        blanks: Sequence[Blank],
        upstreams: Sequence[Tensor | None],
        needed: Sequence[bool],
        mode: Mode,
    ) -> dict[int, Tensor]:
        """The gradients of the `needed` arguments of a call, by position."""
        if self.gradient is None:
            raise self.beyond_order()
        if all(upstream is None for upstream in upstreams):
            return {}
        args, mode = self.gradient_call(values, self.with_zeros(upstreams, blanks), mode)
        # The next order reads some results, whether they are wanted now or not.
        wanted = bits(needed[at] for at in self.targets) | self.gradient.results_read
        mode = mode._replace(wanted=wanted)
        results = self.gradient.run_if_plain(args, mode) or self.gradient.call(args, mode)
        return {at: results[position] for position, at in enumerate(self.targets) if needed[at]}

    def gradient_call(
        self, values: dict[int, Any], upstreams: Sequence[Tensor | None], mode: Mode
    ) -> tuple[Values, Mode]:
        """The gradient op's arguments and mode, from this op's."""
        assert self.gradient is not None
        values = values | dict(enumerate(upstreams, self.first_upstream))
        args = [values[at] for at in self.sources]
        weak = bits(mode.weak >> at & 1 for at in self.sources)
        for at, arg in enumerate(self.gradient.signature.args):
            if arg.kind == "dtype" and args[at] is not None:
                args[at] = getattr(torch, str(name_of(args[at])))
            if arg.tensor and args[at] is not None and not isinstance(args[at], Tensor):
                args[at] = constant(args[at], arg.tensor.dtypes[0], args)
                weak |= 1 << at
        return tuple(args), mode._replace(weak=weak, wanted=-1)

    def with_zeros(
        self, upstreams: Sequence[Tensor | None], blanks: Sequence[Blank]
    ) -> list[Tensor | None]:
        """Fills in the missing gradients that cannot be None. At least one must be there."""
        filled = list(upstreams)
        model = next(upstream for upstream in upstreams if upstream is not None)
        for at in self.required:
            if filled[at] is None:
                filled[at] = zeros(model, blanks[at])
        return filled

    def beyond_order(self) -> RuntimeError:
        return beyond_order(limiting_op(self.root, self.op, self.order))


def zeros(model: Tensor, blank: Blank) -> Tensor | None:
    """A view of one zero, of the same kind as `model`."""
    return blank and model.new_zeros((), dtype=blank[1]).expand(blank[0])
