"""Full-graph mode: an interpreter of the function's syntax tree, which runs once for each trace.

It records array operations, and turns control flow on tensors into nodes. It sees each read and
write of outer state, and writes a flat script that guards the reads, runs the graph and repeats
the writes. Later calls run only that script.
"""

from opsmith.jit._full.engine import FullGraph
from opsmith.jit._full.exporting import export

__all__ = ["FullGraph", "export"]
