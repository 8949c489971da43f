"""The Python half of the PyTorch adapter: whatever is not a plain call on plain tensors.

The native module runs those calls itself. It hands the others to `call`, which sends them through
PyTorch's dispatcher as registered operators, where tracers, transforms and subclasses see them.
"""

from collections.abc import Sequence
from functools import partial

from opsmith._frameworks import Export, when_imported
from opsmith._torch import dtensor, dynamo
from opsmith._torch.dispatch import call, needs_dispatcher, recorder
from opsmith._torch.memory import cuda_state, describe, empty, empty_on_cuda, why_read_only
from opsmith._torch.operators import operator_of, publish

__all__ = [
    "call",
    "cuda_state",
    "describe",
    "empty",
    "empty_on_cuda",
    "needs_dispatcher",
    "recorder",
    "register",
    "why_read_only",
]


def register(exports: Sequence[Export]) -> None:
    """Makes a library's ops known to PyTorch."""
    for export in exports:
        publish(export.op)
    operators = [operator_of(export.op) for export in exports if not export.op.in_place]
    # Each of these takes seconds to import.
    when_imported("torch._dynamo", partial(dynamo.register, exports))
    when_imported("torch.distributed.tensor", partial(dtensor.register, operators))
