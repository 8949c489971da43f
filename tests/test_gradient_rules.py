"""Gradients at ties, corners and infinities, and the `backward` and `grad_order` keys."""

import inspect
import subprocess
import sys
from math import inf, nan

import numpy as np
import pytest
import torch
from support import TESTS, as_tuple, bfloat16, f32, i64, is_float, library, load_text, quick
from support.cases import CASES, DIFFERENTIABLE, Random
from support.compare import assert_all_same, assert_close, assert_same
from support.frameworks import by_name

import opsmith


@pytest.fixture(scope="module")
def ops():
    return library("gradient_rules")


def gradients_of(framework, result, op, *args):
    """The gradients of the sum of one named result."""
    results = op(*args)
    upstream = [np.ones_like(y) if y is getattr(results, result) else None for y in results]
    return framework.gradients(op, *args, upstream=upstream)


def test_only_float_tensors_get_gradients_and_branches_not_taken_add_nothing(framework, ops):
    args = f32([4, -1, 16]), i64([2, 99, 0, 2]), f32([1, 2]), 8.0
    assert_all_same(framework.gradients(ops.lookup, *args), [[2, 0, 2], [0, 0]])


def test_chain_is_zero_where_its_first_factor_is(framework, ops):
    y = framework.call(ops.chained, f32([0, 0, 0, 2, 2, nan]), f32([inf, nan, 3, 3, inf, 0]))
    assert_same(y, [0, 0, 0, 6, inf, nan])


def test_chain_is_differentiated_as_a_product(framework, ops):
    assert_all_same(framework.gradients(ops.chained, f32([0, 2]), f32([3, 5])), [[3, 5], [0, 2]])


def test_a_zero_gradient_beats_an_infinite_or_nan_slope(framework, ops):
    gradients = framework.gradients(ops.steep, f32([0, -1, nan, 1]), upstream=[f32([0, 0, 0, 2])])
    assert_all_same(gradients, [[0, 0, 0, -1]])


@pytest.mark.parametrize(("result", "sign"), [("most", 1), ("least", -1)])
def test_ties_share_evenly_and_a_nan_result_gives_nan(framework, ops, result, sign):
    x = sign * f32([[1, 2, 3], [5, 5, 1], [4, 4, 4], [1, nan, 2], [inf, 0, inf]])
    expected = [[0, 0, 1], [0.5, 0.5, 0], [1 / 3] * 3, [nan] * 3, [0.5, 0, 0.5]]
    of_values = gradients_of(framework, result, ops.extremes, *x.T.copy())
    assert_close(np.stack(of_values, 1), expected)
    assert_close(gradients_of(framework, result, ops.row_extremes, x, 1.0, 0.0)[0], expected)


@pytest.mark.parametrize("dtype", [np.float32, bfloat16])
def test_the_winner_is_found_although_its_value_is_inexact(framework, ops, dtype):
    x = np.random.default_rng(0).permuted(np.tile(np.arange(37), (50, 1)), axis=1)
    x = (x + 100 * Random(0).unit(50, 1)).astype(dtype)
    (gradient,) = gradients_of(framework, "most", ops.row_extremes, x, 0.3, 0.7)
    assert_close(gradient, 0.3 * (x == x.max(1, keepdims=True)))


@pytest.mark.parametrize("result", ["row", "pair"])
def test_a_term_of_minus_infinity_has_no_slope(framework, ops, result):
    x = f32([[-inf, 3], [-inf, -inf], [7, 7]])
    (gradient,) = gradients_of(framework, result, ops.log_totals, x)
    assert_close(gradient, [[0, 1], [0, 0], [0.5, 0.5]])
    assert_same(gradient[x == -inf], [0, 0, 0])


def test_a_product_with_zeros(framework, ops):
    gradients = framework.gradients(ops.row_product, f32([[2, 4, 8], [2, 0, 8], [0, 4, 0]]))
    assert_all_same(gradients, [[[32, 16, 8], [0, 16, 0], [0, 0, 0]]])


@pytest.mark.parametrize(
    ("result", "slopes"),
    [("size", [-1, 0, 1, 1]), ("one", [0] * 4), ("raised", [0] * 4), ("steps", [1] * 4)],
)
def test_slopes_at_corners_and_steps(framework, ops, result, slopes):
    x = f32([-2, 0, 0.5, 3])
    assert_all_same(gradients_of(framework, result, ops.corners, x, 0.0), [slopes])


def test_clamp_has_slope_one_at_its_bounds(framework, ops):
    gradients = framework.gradients(ops.clamped, f32([-3, -2, -1, 0, 1, 2]), f32(-1), f32(1))
    assert_all_same(gradients, [[0, 0, 1, 1, 1, 0], 2, 1])


def test_a_backward_op_replaces_the_derived_gradient(framework, ops):
    args = f32([1.2, 2.4]), f32(2), 7.0
    gradients = framework.gradients(ops.rounded, *args, upstream=[f32([1, 10])])
    assert_all_same(gradients, [[7, 70], 52])


def test_with_grad_order_zero_the_results_are_constants(ops):
    y = ops.frozen(torch.ones(3, requires_grad=True))
    assert not y.requires_grad
    assert_same(y, [3, 3, 3])


def test_a_second_derivative_needs_grad_order_two(ops):
    x = torch.ones(3, requires_grad=True)
    (first,) = torch.autograd.grad(ops.steep(x).sum(), x, create_graph=True)
    # The other term would hide a silent zero.
    with pytest.raises(RuntimeError, match="grad_order"):
        (first + x).sum().backward()


def test_second_derivatives_through_a_reduction_and_a_recurrence(ops):
    args = [torch.tensor(Random(0)(*shape), requires_grad=True) for shape in ((2, 5), (5,))]
    assert torch.autograd.gradgradcheck(ops.smooth_scan, args)


def test_a_recurrence_through_a_subscript_from_data_has_no_derived_gradient(tmp_path):
    spec = tmp_path / "links.yaml"
    spec.write_text(
        "op: follow\n"
        'args: {start: "T[m]", links: "I[steps, m]"}\n'
        'returns: {y: "T[steps, m]"}\n'
        "formula: y[t, j] = y[t - 1, links[t, j]] if t > 0 else start[j]\n"
    )
    with pytest.raises(opsmith.SpecError, match=r"(?s)backward.*grad_order: 0"):
        opsmith.load(spec)


PRINTED = quick(["layer_norm", "linear_scan"], [name for name in DIFFERENTIABLE if "/" not in name])


@pytest.fixture(scope="module")
def printed_gradients():
    def explain(name):
        is_standard = CASES[name].library == "standard"
        source = TESTS.parent / "op-defs" if is_standard else TESTS / "ops/custom.yaml"
        command = [sys.executable, "-m", "opsmith", "explain", source, name, "--stage", "gradient"]
        return subprocess.check_output(command, encoding="utf-8")

    return load_text("printed", "\n".join(map(explain, PRINTED)))


@pytest.mark.parametrize("name", PRINTED)
def test_a_printed_gradient_runs_and_agrees(printed_gradients, name):
    case, printed = CASES[name], getattr(printed_gradients, f"{name}_grad")
    given = inspect.signature(case.op).bind(*case.arguments(5, 19, np.float64))
    given.apply_defaults()
    upstream = [Random(k)(*y.shape) for k, y in enumerate(as_tuple(case.op(*given.args)))]
    wanted = inspect.signature(printed).parameters
    seeds = dict(zip([key for key in wanted if key.startswith("grad_")], upstream, strict=True))
    gradients = as_tuple(printed(**{key: (given.arguments | seeds)[key] for key in wanted}))

    expected = by_name("numpy").gradients(case.op, *given.args, upstream=upstream)
    for got, want in zip(filter(is_float, gradients), expected, strict=True):
        assert_close(got, want)
