"""An op, or one of its gradient ops, with what JAX's rules ask of it."""

from functools import cached_property

from opsmith._gradient import gradient_plan, limiting_op
from opsmith._native import Op, xla_name
from opsmith._signature import signature


class Kernel:
    """`order` is 0 for the user's op, 1 for its gradient, and so on."""

    def __init__(self, op: Op, parent: "Kernel | None" = None) -> None:
        self.op = op
        self.name = xla_name(op)
        self.signature = signature(op)
        self.parent = parent
        self.root: Op = parent.root if parent else op
        self.order: int = parent.order + 1 if parent else 0
        self.plan = gradient_plan(op) if self.order < self.root.grad_order else None

    @cached_property
    def gradient(self) -> "Kernel | None":
        return Kernel(self.plan.op, self) if self.plan else None

    @property
    def limited_by(self) -> Op:
        return limiting_op(self.root, self.op, self.order)

    @property
    def is_derived(self) -> bool:
        """Whether the compiler wrote this gradient. A `backward` op need not be a true one."""
        return self.parent is not None and self.parent.signature.has_derived_gradient

    @cached_property
    def obstacle(self) -> str | None:
        """Why it cannot be a node of a graph, if it cannot."""
        for result in self.signature.returns:
            if result.found_axes:
                return f"the size of {result.name} depends on the data"
        return None if self.signature.unified else "it has unified: false, so every call must run"

    def check_traceable(self) -> None:
        if self.obstacle:
            raise NotImplementedError(
                f"{self.op.name}: JAX cannot trace this op, since {self.obstacle}. "
                "Call it outside jit, vmap, scan and the like"
            )
