"""The ways in which an array can lie in memory. Gaps hold values that would spoil a result."""

import numpy as np
from numpy.lib.stride_tricks import as_strided

from support import is_float


def poison(shape, like):
    return np.full(
        shape, np.nan if is_float(like) else min(2**30, np.iinfo(like.dtype).max), like.dtype
    )


def filled(view, values):
    view[...] = values
    return view


def sliced(x):
    buffer = poison([2 * size + 1 for size in x.shape], x)
    return filled(buffer[(slice(1, None, 2),) * x.ndim], x)


def padded(x):
    """Each row is dense, and starts one element past the end of the last."""
    return filled(poison((*x.shape[:-1], x.shape[-1] + 1), x)[..., 1:], x)


def unaligned(x):
    """Dense, at an odd address."""
    return filled(np.empty(x.nbytes + 1, np.uint8)[1:].view(x.dtype).reshape(x.shape), x)


def packed(x):
    """A field of a record, so that the strides are no multiple of the element's size."""
    return filled(np.zeros(x.shape, [("tag", np.uint8), ("value", x.dtype)])["value"], x)


def read_only(x):
    x = x.copy()
    x.flags.writeable = False
    return x


LAYOUTS = {
    "dense": np.ascontiguousarray,
    "transposed": np.asfortranarray,
    "sliced": sliced,
    "padded": padded,
    "reversed": lambda x: np.flip(np.flip(x).copy()),
    # This one changes the values: the first slice stands for all.
    "broadcast": lambda x: as_strided(x, strides=(0, *x.strides[1:])),
    "unaligned": unaligned,
    "packed": packed,
    "read-only": read_only,
}
WRITABLE = [name for name in LAYOUTS if name not in ("broadcast", "read-only")]


def lay_out(values, layouts):
    """Gives the arrays among `values` the named layouts in turn."""
    return [
        LAYOUTS[layouts[k % len(layouts)]](x) if isinstance(x, np.ndarray) and x.ndim else x
        for k, x in enumerate(values)
    ]
