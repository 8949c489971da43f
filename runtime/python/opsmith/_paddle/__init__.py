"""The Python half of the Paddle adapter. It is imported only once Paddle has been.

eager      what the native module calls in dynamic mode
autograd   records an op as a `PyLayer`, with `in_place` for `name_` and `passes` for a second pass
graph      adds an op to a static graph, as one of the `nodes`, which run through the `shim`.
           `graph_gradients` adds its derivatives
saved      registers the nodes of a saved graph as it is loaded
"""

import os
from collections.abc import Sequence
from functools import cache

import paddle
from paddle.jit import marker

import opsmith
from opsmith._frameworks import Export
from opsmith._paddle import graph_gradients, saved
from opsmith._signature import signature


def register(exports: Sequence[Export]) -> None:
    _set_up()
    for export in exports:
        mark = marker.unified if signature(export.op).unified else marker.force_dynamic
        mark(export.function)
    saved.add_library([export.op for export in exports if not export.op.in_place])


@cache
def _set_up() -> None:
    # After a graph break, SOT would go on to translate opsmith's own frames.
    private_modules = os.path.join(os.path.dirname(opsmith.__file__), "_")
    paddle.framework.core.eval_frame_skip_file_prefix((private_modules,))
    # The PyTorch adapter must never be given Paddle's proxy of `torch`.
    paddle.compat.extend_torch_proxy_blocked_modules(["opsmith._torch"])
    saved.watch_loaders()
    graph_gradients.watch()
