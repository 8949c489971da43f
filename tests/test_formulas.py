"""What each kind of statement and expression means."""

from math import inf, log, nan, pi

import numpy as np
import pytest
from support import f64, i64
from support.compare import assert_all_same, assert_close, assert_same

LOWEST, HIGHEST = -(2**63), 2**63 - 1


@pytest.fixture
def ops(on_each_device):
    return on_each_device("formulas")


def test_an_undeclared_local_takes_its_axes_from_its_subscripts(ops):
    y = ops.outer_difference(f64([[10, 20], [30, 40]]), f64([1, 2, 3]))
    assert_same(y, [[[9, 8, 7], [19, 18, 17]], [[29, 28, 27], [39, 38, 37]]])


def test_declared_locals_and_sizes_and_indices_as_values(ops):
    assert_same(ops.declared_locals(f64([0.5] * 5)), [5, 4.5, 5, 16.5, 5])


@pytest.mark.parametrize(("clip", "last"), [(False, 0), (True, 2)])
def test_scatters_in_for_and_if_blocks_start_at_zero(ops, clip, last):
    x = f64([[0.5, 1.5, 1.2, -3, 9, 3], [nan] * 6])
    assert_all_same(ops.histogram(x, 3, clip), [[[1, 2, last], [0, 0, 0]], [3, 6]])


def test_a_scatter_adds_over_all_its_indices_and_can_then_be_read(ops):
    c, shares = ops.polynomial_product(f64([1, 2]), f64([1, 1, 2]))
    assert_all_same([c, shares * 16], [[1, 3, 4, 4]] * 2)


def test_returns_without_batch_axes_add_up_over_the_batch(ops):
    totals = ops.batch_totals(np.arange(12.0).reshape(2, 3, 2), f64([1, 10]))
    assert_all_same(totals[:2], [[30, 36], 390])


@pytest.mark.parametrize(
    ("shape", "axes"), [((2, 3, 2), ()), ((2, 1, 2), 1), ((3, 2), 0), ((1, 1, 2), (0, 1))]
)
def test_a_like_return_adds_up_where_its_argument_was_broadcast(ops, shape, axes):
    x = np.arange(12.0).reshape(2, 3, 2)
    assert_same(ops.batch_totals(x, np.ones(shape)).like_w, x.sum(axes).reshape(shape))


def test_a_like_return_has_its_arguments_dtype_or_is_none(ops):
    x = f64([[1, 2], [3, 4]])
    assert ops.batch_totals(x, x).like_extra is None
    like = ops.batch_totals(x, x, np.array([2, 3], np.float32)).like_extra
    assert like.dtype == np.float32
    assert_same(like, [8, 18])


@pytest.mark.parametrize(("mode", "constant"), [("low", -inf), ("high", pi), ("edge", nan)])
def test_literals_and_constants(ops, mode, constant):
    assert_same(ops.choose(f64([0]), mode).y, [constant])


def test_an_optional_attribute_and_a_minimum_of_three(ops):
    assert_same(ops.choose(f64([1, 6, 9]), limit=5.0).y, [1, 5, 5])
    assert_same(ops.choose(f64([1, 6, 9]), limit=8.0).y, [1, 6, 7])


def test_branches_take_the_widest_type(ops):
    assert_same(ops.choose(f64([-1, 0.5, 3])).widest, [1, 2, 2.5])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("gap", [1, 13])
def test_reductions_see_only_the_terms_that_pass_the_filter(ops, dtype, gap):
    x, keep = np.full(6 * gap, nan, dtype), np.zeros(6 * gap, bool)
    x[gap::gap], keep[gap::gap] = [2, 4, 1, 4, 1], True
    r = ops.masked_reductions(x, keep)
    assert_all_same([r.sum, r.prod, r.max, r.min, r.any, r.all], [12, 32, 4, 1, True, False])
    assert_all_same([r.argmax, r.argmin], [2 * gap, 3 * gap])
    assert_close(r.mean, 2.4)
    assert_close(r.logsumexp, log(np.exp([2, 4, 1, 4, 1]).sum()))


@pytest.mark.parametrize("n", [0, 37])
def test_reductions_of_no_terms(ops, n):
    results = ops.masked_reductions(np.ones(n, np.float32), np.zeros(n, bool))
    assert_all_same(results, [0, 1, -inf, inf, nan, -inf, -1, -1, False, True])


@pytest.mark.parametrize("value", [-inf, inf])
def test_a_term_wins_even_if_it_equals_the_empty_result(ops, value):
    r = ops.masked_reductions(np.full(37, value), np.arange(37) >= 3)
    assert_all_same([r.argmax, r.argmin, r.logsumexp], [3, 3, value])


@pytest.mark.parametrize("n", [5, 70, 500_000])
def test_the_first_nan_wins_a_reduction(ops, n):
    x = np.linspace(-1, 1, n, dtype=np.float32)
    x[0], x[1], x[n // 2], x[-1] = inf, -inf, nan, nan
    r = ops.masked_reductions(x, np.ones(n, bool))
    assert_all_same([r.max, r.min, r.logsumexp, r.argmax, r.argmin], [nan] * 3 + [n // 2] * 2)


def test_integer_reductions(ops):
    x = np.array([2**31 - 1, 2**31 - 1, -2, 4], np.int32)
    wrapped = (-8 * (2**31 - 1) ** 2 - LOWEST) % 2**64 + LOWEST
    assert_all_same(ops.integer_reductions(x), [2**32, wrapped, 2**31 - 1, -2, 2**30])
    assert_all_same(ops.integer_reductions(x[:0]), [0, 1, LOWEST, HIGHEST, nan])


def test_ranges_that_depend_on_an_outer_index(ops):
    prefix, best_ahead, pairs = ops.dependent_ranges(f64([1, 9, -2, 3, 3]))
    assert_all_same([prefix, best_ahead], [[1, 10, 8, 11, 14], [1, 3, 3, 4, -1]])
    assert_close(pairs, (9 + (3 - 6) + (3 - 6 + 9)) / 6)


def test_ranges_from_data_may_be_empty_or_backwards(ops):
    assert_same(ops.ragged_sums(f64([1, 2, 4, 8]), i64([0, 3, 3, 4, 1, 2])), [7, 0, 8, 0, 2])
    assert_same(ops.ragged_sums(f64([1]), i64([99, 99, -99])), [0, 0])


def test_what_is_not_taken_is_not_read(ops):
    results = ops.guarded_reads(f64([10, 20]), np.tile([1, -1, 0, 2, 2**40], 8))
    picked = [20, -1, 10, -1, -1] * 8
    both, either, quotients = [1, 0, 0, 0, 0] * 8, [1, 1, 0, 1, 1] * 8, [12, -12, 0, 6, 0] * 8
    assert_all_same(results, [picked, both, either, 240, picked, quotients])


def test_scatters_and_recurrences_are_computed_whole(ops):
    for op in (ops.first_of_scatter, ops.first_of_recurrence):
        assert_same(op(f64([3, 4]), i64([0, 1])), 3)
        with pytest.raises(IndexError):
            op(f64([3, 4]), i64([0, 2]))


@pytest.mark.parametrize("bad", [-1, 17, 2**32 + 1, LOWEST, HIGHEST])
def test_an_index_error_names_the_tensor_the_value_and_the_size(framework, ops, bad):
    with pytest.raises(IndexError) as error:
        framework.call(ops.gather, np.ones(17), i64([0, 16, bad, 3]))
    assert all(word in str(error.value) for word in ("gather", "table", str(bad), "17"))


def test_a_loop_ends_at_its_first_error(ops):
    with pytest.raises(IndexError, match=r"\b37\b"):
        ops.ragged_sums(np.ones(37), i64([0, HIGHEST]))


def test_a_subscript_is_checked_after_it_wraps(ops):
    assert_same(ops.gather(f64([5, 6]), i64([4, 0]), 2**62), [5, 5])
    with pytest.raises(IndexError):
        ops.gather(f64([5, 6]), i64([4, 2]), 2**62)


@pytest.mark.parametrize(
    ("by", "step", "count"), [(-1, 1, 3), (1, 1, 40), (3, -1, 5), (0, 2**62, 5), (HIGHEST, 1, 40)]
)
def test_a_subscript_from_attributes_cannot_leave_its_tensor(ops, by, step, count):
    with pytest.raises(IndexError):
        ops.shifted(np.arange(40.0), by, step, count)


def test_a_subscript_from_attributes_may_run_either_way_or_not_at_all(ops):
    x = np.arange(40.0)
    assert_same(ops.shifted(x, 39, -2, 20), x[::-2])
    assert_same(ops.shifted(x, 7, 0, 33), [7] * 33)
    assert_same(ops.shifted(x, 99, 1, 0), [])


def test_a_recurrence_that_reads_ahead_runs_backwards(ops):
    assert_same(ops.suffix_sums(f64([[1, 2, 4], [8, 16, 32]])), [[7, 6, 4], [56, 48, 32]])


def test_recurrences_of_two_steps_of_integers_and_of_mixed_types(ops):
    whole, halved = ops.fibonacci(93)
    assert whole[[0, 1, 2, 10, 92]].tolist() == [0, 1, 1, 55, 7540113804746346429]
    assert_same(halved, 0.5 ** np.arange(93))


def test_each_index_of_a_recurrence_has_its_own_direction(ops):
    assert_same(ops.opposite_directions(f64([[1, 2, 4], [0, 0, 8]])), [[7, 6, 4], [25, 21, 15]])


def test_later_subscripts_of_a_self_read_are_free(ops):
    links = i64([[9, 9, 9], [2, 0, 1], [0, 0, 2]])
    assert_same(ops.follow_links(f64([1, 2, 3]), links), [[1, 2, 3], [3, 1, 2], [3, 3, 2]])


def test_the_first_step_needs_its_guard(ops):
    assert_same(ops.unguarded_recurrence(f64([1, 2, 4]), 1), [1, 3, 7])
    with pytest.raises(IndexError, match="-1"):
        ops.unguarded_recurrence(f64([1, 2, 4]), 0)
