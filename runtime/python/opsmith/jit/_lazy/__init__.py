"""The default mode: the function's Python runs on every call, and its operations are recorded.

The function gets lazy `arrays`. What an operation gives is worked out once for each kind of
operands (`steps`), and later calls only put that step on the tape of their `session`. When a value
is needed, the pending steps run as one graph, which is found by their structure (`plans`).
"""

from opsmith.jit._lazy import arrays
from opsmith.jit._lazy.engine import LazyGraphs, watch
from opsmith.jit._lazy.unified import call_unified

__all__ = ["LazyGraphs", "arrays", "call_unified", "watch"]
