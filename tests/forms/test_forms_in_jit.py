"""Optional returns, `dtype` attributes, fp8 and `batch_index`, under opsmith's own tracer."""

import numpy as np
import pytest
from support import bfloat16, f32
from support.both_ways import whole
from support.compare import assert_all_same, assert_same

from opsmith import jit, ops

X, SHIFT = f32([[1, 2, 3], [4, 5, 7]]), f32([[1, 1, 1], [2, 0, 2]])


@pytest.mark.parametrize("static", [jit.to_static, whole], ids=["lazy", "whole"])
def test_opsmiths_own_tracer(own, static):
    def function(x, shift, long):
        y, moved, head = own.center(x + 1, shift, False, x.shape[0])
        assert moved is None and own.maybe(x) is None
        own.center_(x, shift, False)
        # A chain of elementwise nodes runs block by block, which must not restart the count.
        dropped = ops.dropout_add(long * 2, long, 0.5, 7) + 1
        return y, head, own.convert(x / 3, bfloat16), own.convert(x, np.dtype("float32")), dropped

    def arguments():
        return X.copy(), SHIFT.copy(), np.ones(100_000, np.float32)

    traced, ours, theirs = static(function), arguments(), arguments()
    assert_all_same([*traced(*ours), *ours], [*function(*theirs), *theirs])
    assert not jit.explain(traced, *arguments()).breaks


def test_fp8_breaks_the_graph_of_opsmiths_own_tracer(own):
    def function(x):
        return own.convert(own.convert(x / 3, "float8_e5m2")) + 1

    assert_same(jit.to_static(function)(X), function(X))
    with pytest.raises(jit.TraceError, match="a graph has no dtype float8_e5m2"):
        whole(function)(X)
