"""The places where custom ops usually go wrong, each with a small input and the right answer."""

from math import inf, nan

import numpy as np
import pytest
import scipy.sparse
import torch
from support import bfloat16, f32, i64, library
from support.cases import Random
from support.compare import assert_all_same, assert_close, assert_same
from support.frameworks import NAMES, by_name
from support.layouts import LAYOUTS

from opsmith import ops


@pytest.fixture(scope="module")
def edges():
    return library("edges")


def test_a_broadcast_input_is_not_read_as_dense(framework, edges):
    fours = LAYOUTS["broadcast"](f32([4, 0, 0]))
    assert_same(framework.call(edges.row_sum, fours), 12)


def test_a_sparse_matrix_is_not_read_as_dense():
    with pytest.raises(TypeError, match=r"^silu: x must be a tensor, not scipy\.sparse"):
        ops.silu(scipy.sparse.csr_array(np.eye(2)))


def test_a_broadcast_incoming_gradient(edges):
    x = torch.randn(1000, requires_grad=True)
    edges.double(x).sum().backward()
    assert_same(x.grad, np.full(1000, 2))


def test_a_permuted_leaf():
    leaf, upstream = torch.randn(5, 3, 4, 2, requires_grad=True), torch.randn(2, 3, 4, 5)
    dense = leaf.detach().permute(3, 1, 2, 0).contiguous().requires_grad_()
    results = [ops.softmax(x) for x in (leaf.permute(3, 1, 2, 0), dense)]
    torch.autograd.backward(results, [upstream, upstream])
    torch.testing.assert_close(*results)
    torch.testing.assert_close(leaf.grad.permute(3, 1, 2, 0), dense.grad)


def test_unaligned_rows(framework):
    random = Random(0)
    aligned = [random(*shape).astype(bfloat16) for shape in ((7, 46), (7, 46), (46,))]
    shifted = [np.append(x.flat[0], x)[1:].reshape(x.shape) for x in aligned]
    for run in (framework.call, framework.gradients):
        assert_all_same(run(ops.add_rms_norm, *shifted), run(ops.add_rms_norm, *aligned))


def test_an_empty_batch(framework):
    x, weight = np.empty((3, 0, 2520), np.float32), np.ones(2520, np.float32)
    assert framework.call(ops.rms_norm, x, weight).shape == (3, 0, 2520)
    assert_all_same(framework.gradients(ops.rms_norm, x, weight), [x, np.zeros(2520)])


@pytest.mark.parametrize(
    ("shape", "small"), [((1, 16), (1, 16)), ((4, 16), (1, 16)), ((4, 128), (1,)), ((4, 128), ())]
)
def test_size_one_and_scalar_arguments_broadcast(framework, shape, small):
    a, b = np.full(shape, 3, np.float32), np.full(small, 5, np.float32)
    assert_same(framework.call(ops.muladd, a, b, 1.0), np.full(shape, 16))
    expected = [np.full(shape, 5), np.full(small, 3 * a.size // b.size)]
    assert_all_same(framework.gradients(ops.muladd, a, b, 1.0), expected)


@pytest.mark.parametrize("row", [[-inf] * 4, [0, nan, 0, 0], [0, 0, 0, inf]])
def test_a_masked_row_spoils_only_itself(framework, row):
    y = framework.call(ops.softmax, f32([[1, 1, 1, 1], row, [0, -inf, 0, -inf]]))
    assert_same(y, [[0.25] * 4, [nan] * 4, [0.5, 0, 0.5, 0]])


def test_ignored_targets(framework):
    args = f32([[1, 2, 3], [nan, inf, -inf]]), i64([-100, -100])
    assert_same(framework.call(ops.cross_entropy, *args), [0, 0])
    assert_all_same(framework.gradients(ops.cross_entropy, *args), [np.zeros((2, 3))])


@pytest.mark.parametrize("target", [-4, 3])
def test_a_target_that_is_no_class(framework, target):
    with pytest.raises(IndexError, match=f"logits.*{target}|{target}.*logits"):
        framework.call(ops.cross_entropy, np.zeros((2, 3)), i64([0, target]))


def test_a_different_upstream_gradient_for_each_row(framework):
    args = np.zeros((3, 2), np.float32), i64([-100, 0, 1])
    (gradient,) = framework.gradients(ops.cross_entropy, *args, upstream=[f32([3, 1, 2])])
    assert_close(gradient, [[0, 0], [-0.5, 0.5], [1, -1]])


def test_no_nan_from_the_branch_not_taken(framework, edges):
    assert_all_same(framework.gradients(edges.root_if_positive, f32([-1, -4])), [[1, 1]])


def test_no_nan_from_a_local_of_the_branch_not_taken(framework, edges):
    (gradient,) = framework.gradients(edges.length_or_one, f32([[3, 4], [0, 0]]))
    assert_close(gradient, [[0.6, 0.8], [0, 0]])


@pytest.mark.parametrize("n", [5, 10**6])
def test_a_stencils_gradient_loses_no_updates(framework, edges, n):
    gradients = framework.gradients(edges.stencil, np.zeros(n, np.float32))
    assert_all_same(gradients, [[3, *[7] * (n - 2), 6]])


def test_a_half_precision_gradient_adds_up_in_float32(framework, edges):
    args = np.ones((4096, 8), bfloat16), np.ones(8, bfloat16)
    assert_same(framework.gradients(edges.scale_columns, *args)[1], np.full(8, 4096))


def test_backward_leaves_its_input_alone():
    a, w, b = leaves = [torch.randn(shape, requires_grad=True) for shape in ((3, 40), 40, (3, 40))]
    y, upstream = ops.rms_norm(a, w) + b, torch.randn(3, 40)
    original = upstream.clone()
    y.backward(upstream, retain_graph=True)
    doubled = [2 * leaf.grad for leaf in leaves]
    y.backward(upstream)
    assert_same(upstream, original)
    assert_all_same([leaf.grad for leaf in leaves], doubled)


def derivative(y, x):
    return torch.autograd.grad(y, x, create_graph=True)[0]


def test_higher_derivatives_end_in_an_error_not_a_zero(edges):
    x = torch.tensor(2.0, requires_grad=True)
    first = derivative(edges.cube(x), x)
    second = derivative(first, x)
    assert (first.item(), second.item()) == (12, 12)
    with pytest.raises(RuntimeError, match="grad_order"):
        derivative(second, x)


def test_a_second_derivative_where_the_first_is_zero(edges):
    x = torch.tensor(0.0, requires_grad=True)
    first = derivative(edges.sine_squared(x), x)
    assert (first.item(), derivative(first, x).item()) == (0, 2)


def test_only_one_result_is_used(framework):
    random, ones = Random(0), np.ones((3, 19))
    args = random(3, 19), random(3, 19), random(19)
    gradients = framework.gradients(ops.add_rms_norm, *args, upstream=[None, ones])
    assert_all_same(gradients, [ones, ones, np.zeros(19)])


@pytest.mark.parametrize(
    ("name", "autocast"), [*((name, False) for name in NAMES), ("torch", True)]
)
def test_mixed_precision(name, autocast):
    framework, random = by_name(name), Random(0)
    x, weight = random(3, 19).astype(bfloat16), f32(random(19))
    with torch.autocast("cpu", torch.bfloat16, enabled=autocast):
        y = framework.call(ops.rms_norm, x, weight)
        gradients = framework.gradients(ops.rms_norm, x, weight)
    assert [value.dtype for value in (y, *gradients)] == [np.float32, bfloat16, np.float32]

    wide = x.astype(np.float64), weight.astype(np.float64)
    expected = ops.rms_norm(*wide), *by_name("numpy").gradients(ops.rms_norm, *wide)
    for got, want in zip((y, *gradients), expected, strict=True):
        assert_close(got, want)


def test_a_local_has_one_value(framework, edges):
    assert_same(framework.call(edges.cooled_softmax, f32([3e10, 1, 2])), [1, 0, 0])


def test_an_impossible_path_in_log_space(framework, edges):
    assert_all_same(framework.gradients(edges.three_paths, f32(-inf), f32(-inf), f32(0)), [0, 0, 1])
