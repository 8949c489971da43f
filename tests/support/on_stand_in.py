"""What the tests of each framework's CUDA tensors share. None of them runs on a GPU."""

from functools import cache

import numpy as np

from support import load_text, stand_in

SPEC = """
op: per_length
args: {x: "float32[...]", lengths: "int64[k]"}
returns: {y: "float32[...]"}
skip_transform: [lengths]
formula: y = x / k
"""


@cache
def per_length():
    return load_text("on_stand_in", SPEC).per_length


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def depends_on_order(sum_rows):
    """`sum_rows(x, ids)` runs `segment_sum` for one segment, and waits for it."""
    outcomes = set()
    for reverse in False, True:
        with stand_in.in_order(reverse):
            outcomes.add(sum_rows(normal(300, 4), np.zeros(300, np.int32)).tobytes())
    return len(outcomes) > 1
