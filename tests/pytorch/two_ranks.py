"""DTensor and DDP on two gloo processes. test_torch_processes.py runs it."""

import itertools
import os
import sys
from contextlib import nullcontext
from datetime import timedelta

import torch
import torch.distributed as dist
from torch.distributed.tensor import Partial, Replicate, Shard, distribute_tensor
from torch.distributed.tensor.debug import CommDebugMode
from torch.testing import assert_close

import opsmith
from opsmith import ops

own = opsmith.load(sys.argv[1], name="kinds")
WHOLE = Replicate()


def randn(*shape):
    return torch.randn(shape, dtype=torch.float64)


def spread(value, placement):
    if placement is None:
        return value
    tensor = distribute_tensor(value.detach(), mesh, [placement], src_data_rank=None)
    return tensor.requires_grad_(value.requires_grad)


def check(function, args, placements, results_on=None, gradients_on=None):
    """With placements for the results, there must be no communication in either pass."""
    args = [x.requires_grad_() if torch.is_tensor(x) and x.is_floating_point() else x for x in args]
    sharded = list(map(spread, args, placements))

    def run(args, upstreams=None):
        results = function(*args)
        results = tuple(results) if isinstance(results, tuple) else (results,)
        used = [y for y in results if y.requires_grad]
        leaves = [x for x in args if getattr(x, "requires_grad", False)]
        if upstreams:
            places = (WHOLE if y.placements[0].is_partial() else y.placements[0] for y in used)
            upstreams = list(map(spread, upstreams, places))
        upstreams = upstreams or [randn(*y.shape) for y in used]
        return results, torch.autograd.grad(used, leaves, upstreams), upstreams

    *expected, upstreams = run(args)
    # torch.compile refuses to run under a dispatch mode.
    with CommDebugMode() if results_on else nullcontext() as traffic:
        *got, _ = run(sharded, upstreams)
    assert_close([[it.full_tensor() for it in group] for group in got], expected)
    if results_on:
        assert traffic.get_total_counts() == 0
        assert [[it.placements[0] for it in group] for group in got] == [results_on, gradients_on]


def test_dtensor():
    first, second = Shard(0), Shard(1)
    for rows, at in itertools.product([4, 5], [first, second]):
        args = randn(rows, rows, 6), randn(6)
        check(ops.rms_norm, args, [at, WHOLE], [at], [at, Partial()])
    check(ops.rms_norm, (randn(4, 6), randn(6)), [second, first])
    check(ops.rms_norm, (randn(1, 6), randn(6)), [first, WHOLE])
    check(ops.rms_norm, (randn(4, 3), [1.0, 2.0, 3.0]), [first, None], [first], [first])
    check(ops.swiglu, (randn(4, 6), randn(6)), [second, first], [second], [second, first])
    check(ops.swiglu, (randn(4, 6), randn(1, 6)), [first, WHOLE], [first], [first, Partial()])
    check(ops.cross_entropy, (randn(4, 3), torch.tensor([0, 2, -100, 1])), [first, first])
    check(ops.segment_sum, (randn(4, 3), torch.tensor([0, 2, 2, 1]), 3), [first, first, None])
    check(
        own.moments,
        (randn(4, 2, 3), randn(2)),
        [first, WHOLE],
        [first, Partial(), Partial(), first],
        [first, Partial()],
    )
    check(own.options, (randn(4, 4), randn(4), None), [first, WHOLE, None])
    check(own.options, (randn(4, 4), None, randn(4)), [first, None, WHOLE])
    check(lambda x, rate: own.growth(x, rate).y, (randn(4, 3), randn(3)), [first, WHOLE])
    check(lambda x, state: own.update_(x, state * 1), (randn(3), randn(4, 3)), [WHOLE, first])

    x, weight = randn(4, 6), randn(6)
    y = ops.add_rms_norm_(*(spread(x.clone(), first) for _ in range(2)), spread(weight, WHOLE)).y
    assert_close(y.full_tensor(), ops.add_rms_norm(x, x, weight).y)


def test_further_forms():
    first, second = Shard(0), Shard(1)
    for rows, at in itertools.product([4, 5], [first, second]):
        args = randn(rows, rows, 6), randn(6), 0.5, 11
        check(ops.dropout_add, args, [at, WHOLE, None, None], [at], [at, Partial()])
    check(ops.dropout_add, (randn(5, 1), randn(5), 0.5, 11), [WHOLE, first, None, None])
    check(ops.dropout_add, (randn(1, 9), 2.0, 0.5, 11), [first, None, None, None])

    def rotate(positions, query, cache):
        query_out, key_out = ops.rotary_embedding(positions, query, None, 4, cache)
        assert key_out is None
        return query_out

    args = torch.tensor([0, 2, 2, 1]), randn(4, 8), randn(3, 4)
    check(rotate, args, [first, first, WHOLE], [first], [first, Partial()])

    x = randn(4, 6).float()
    q, _ = ops.quantize_groups_fp8(spread(x, first), 3, torch.float8_e5m2)
    assert q.placements == (first,)
    expected = ops.quantize_groups_fp8(x, 3, "float8_e5m2").q
    assert_close(q.to_local(), expected.chunk(2)[rank], rtol=0, atol=0)


def test_compiled_dtensor():
    function = torch.compile(
        lambda x, w: ops.muladd(ops.rms_norm(x, w), 2, 1), backend="aot_eager", fullgraph=True
    )
    check(function, (randn(4, 6), randn(6)), [Shard(0), WHOLE])
    function = torch.compile(lambda x, w: ops.dropout_add(x, w, 0.5, 11), fullgraph=True)
    check(function, (randn(4, 6), randn(6)), [Shard(1), WHOLE])


class Norm(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(6, dtype=torch.float64))

    def forward(self, x):
        return ops.rms_norm(x, self.weight).sin().mean()


def test_ddp():
    x, alone, model = randn(4, 6), Norm(), Norm()
    alone(x).backward()
    parallel = torch.nn.parallel.DistributedDataParallel(model)
    parallel(x.chunk(2)[rank]).backward()
    assert_close(model.weight.grad, alone.weight.grad)


child = os.fork()
rank = int(child == 0)
store, timeout = dist.FileStore(sys.argv[2], 2), timedelta(minutes=3)
dist.init_process_group("gloo", store=store, rank=rank, world_size=2, timeout=timeout)
mesh = dist.init_device_mesh("cpu", (2,))
torch.manual_seed(0)
test_dtensor()
test_further_forms()
test_ddp()
if os.environ.get("OPSMITH_FULL") == "1":
    test_compiled_dtensor()
dist.destroy_process_group()
print("done", flush=True)
if child:
    os.waitpid(child, 0)
