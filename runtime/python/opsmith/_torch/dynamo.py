"""Shows `torch.compile` what an op's builtin does, so that other calls pay nothing for it."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from opsmith._frameworks import Export
from opsmith._native import Op
from opsmith._signature import signature
from opsmith._torch.dispatch import dispatching
from opsmith._torch.shapes import not_unified
from opsmith._torch.state import ENTRY_POINTS


def register(exports: Sequence[Export]) -> None:
    for export in exports:
        substitute = _substitute(export.op, export.builtin)
        torch.compiler.substitute_in_graph(export.builtin, skip_signature_check=True)(substitute)
    _skip_entry_points()


def _substitute(op: Op, builtin: Callable[..., Any]) -> Callable[..., Any]:
    if not signature(op).unified:
        outside = _outside_graph(builtin, str(not_unified(op)))
        return lambda *args: outside(*args)
    reason = f"{op.function_name}: an argument is wrong, or the call is not on PyTorch tensors"
    return dispatching(op, _outside_graph(builtin, reason))


def _outside_graph(builtin: Callable[..., Any], reason: str) -> Callable[..., Any]:
    disable: Any = torch.compiler.disable
    function: Callable[..., Any] = disable(lambda *args: builtin(*args), reason=reason)
    return function


def _skip_entry_points() -> None:
    """`torch.compiler.disable` would do the same, at a cost to every call."""
    frames: Any = torch._C._dynamo.eval_frame
    skip = frames._FrameAction.SKIP
    for code in ENTRY_POINTS:
        frames.set_code_exec_strategy(code, frames._FrameExecStrategy(skip, skip))
