"""Where this rank's part of a `DTensor` lies in the whole batch.

A graph holds only what is the same on every rank, since ranks may share a compile cache.
"""

import hashlib
import math
from collections.abc import Sequence
from functools import cache
from typing import Any

SCHEMA = ("str mesh", "SymInt[] batch", "int[] axes")
"""What `numbering` takes. For each axis of the mesh, `axes` has the batch axis that it splits."""

WHOLE = -1
"""In `axes`, for an axis of the mesh that splits none."""

_PLACES: dict[str, list[tuple[int, int]]] = {}


@cache
def mesh_name(mesh: Any) -> str:
    """Also notes this rank's place in it."""
    if hasattr(mesh, "_stable_hash"):
        name: str = mesh._stable_hash()
    else:
        # Older versions lack it. The public `mesh.mesh` would make a tensor, in a trace too.
        name = hashlib.sha256(repr((mesh._flatten_rank_map, mesh._layout)).encode()).hexdigest()
    _PLACES[name] = list(zip(mesh.get_coordinate(), mesh.shape, strict=True))
    return name


def numbering(mesh: str, batch: Sequence[int], axes: Sequence[int]) -> list[int]:
    """The `batch_index` of this rank's first element, and then the steps of the whole batch."""
    steps = [math.prod(batch[axis + 1 :]) for axis in range(len(batch))]
    first, lengths = 0, list(batch)
    for axis, (place, count) in zip(axes, _PLACES[mesh], strict=True):
        if axis != WHOLE:
            # As `torch.chunk` cuts it.
            chunk = -(-lengths[axis] // count)
            start = min(place * chunk, lengths[axis])
            first += start * steps[axis]
            lengths[axis] = min(chunk, lengths[axis] - start)
    return [first, *steps]
