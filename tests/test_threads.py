"""Results and errors do not depend on the threads that do the work."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from support import as_tuple, quick
from support.cases import CASES
from support.compare import assert_same

import opsmith
from opsmith import ops

FEW = ["swiglu/column", "layer_norm", "softmax", "gaussian_sum", "segment_sum", "selective_scan"]


@pytest.fixture
def use_threads():
    """Sets the size of every pool that a call might borrow."""

    def use(count, torch_count=None):
        opsmith.set_num_threads(count)
        torch.set_num_threads(torch_count or count)

    before = opsmith.get_num_threads(), torch.get_num_threads()
    yield use
    use(*before)


def bits(framework, case, args):
    results = as_tuple(framework.call(case.op, *args))
    gradients = framework.gradients(case.op, *args) if case.differentiable else []
    return [array.tobytes() for array in (*results, *gradients)]


@pytest.mark.parametrize(("b", "n"), [(301, 1031), (1, 500_009), (20_011, 7)])
@pytest.mark.parametrize("name", quick(FEW, CASES))
def test_the_same_bits_with_any_number_of_threads(framework, use_threads, name, b, n):
    args, outcomes = CASES[name].arguments(b, n, np.float32), set()
    for count in (1, 2, 3, 7):
        use_threads(count)
        outcomes.add(tuple(bits(framework, CASES[name], args)))
    assert len(outcomes) == 1


@pytest.mark.parametrize(
    ("batch", "cos_batch", "sin_batch"),
    [
        ((3, 2501), (2501,), (2501,)),
        ((2, 3, 901), (2, 1, 901), (3, 901)),
        ((9, 2, 301), (9, 1, 301), (9, 2, 301)),
    ],
)
def test_large_broadcast_arguments_get_whole_sums(use_threads, batch, cos_batch, sin_batch):
    """Small integers make every sum exact."""
    rng = np.random.default_rng(0)
    shapes = (*batch, 66), (*batch, 66), (*cos_batch, 33), (*sin_batch, 33)
    upstream, *args = (rng.integers(-8, 9, shape).astype(np.float32) for shape in shapes)
    x, cos, sin = leaves = [torch.tensor(arg, requires_grad=True) for arg in args]
    low, high = x.chunk(2, -1)
    y = torch.cat([low * cos - high * sin, high * cos + low * sin], -1)
    expected = torch.autograd.grad(y, leaves, torch.tensor(upstream))
    for count in (1, 2, 7):
        use_threads(count)
        gradients = opsmith.vjp(ops.rope, *args)[1](upstream)
        for actual, wanted in zip(gradients, expected, strict=True):
            np.testing.assert_array_equal(actual, wanted.numpy())


@pytest.mark.parametrize("place", [0, 9_999, 20_000, 39_999])
@pytest.mark.parametrize("count", [1, 4])
def test_an_index_error_from_any_thread_then_a_working_call(framework, use_threads, count, place):
    use_threads(count)
    x, good = np.ones((40_000, 50), np.float32), np.arange(40_000) % 50
    bad = good.copy()
    bad[place] = 777

    for op, more in ((ops.cross_entropy, ()), (ops.segment_sum, (50,))):
        expected = framework.call(op, x, good, *more)
        with pytest.raises(IndexError, match=r"\b777\b.*\b50\b"):
            framework.call(op, x, bad, *more)
        assert_same(framework.call(op, x, good, *more), expected)


def test_calls_from_several_python_threads_do_not_mix(framework):
    case = CASES["layer_norm"]
    inputs = [case.arguments(300, 1000 + k, np.float32) for k in range(8)]
    alone = [bits(framework, case, args) for args in inputs]
    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(lambda args: bits(framework, case, args), inputs * 2))
    assert [a == b for a, b in zip(together, alone * 2, strict=True)] == [True] * 16
