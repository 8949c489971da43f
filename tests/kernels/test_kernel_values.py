"""What a hand-written kernel is given, and what comes back, in every framework."""

import numpy as np
import pytest
from support import FLOAT_DTYPES, bfloat16, f32, f64, i64, normal
from support.compare import assert_all_same, assert_close, assert_same, widen
from support.kernels import PREFIXES, kernel, kernels
from support.layouts import LAYOUTS, lay_out

import opsmith

every_language = pytest.mark.parametrize("language", PREFIXES)

# Long and short last axes, axes that merge and that do not, and batches of many blocks.
BATCHES = [
    ((), ()),
    ((5,), ()),
    ((1,), (7,)),
    ((3, 1), (1, 70)),
    ((700, 3), (3,)),
    ((700, 1), (700, 3)),
    ((4, 1, 5, 2), (3, 1, 2)),
    ((2, 3, 5000), (3, 1)),
    ((3, 0, 2), (2,)),
]


def summed_to(full, shape):
    added = full.ndim - len(shape)
    stretched = [added + axis for axis, length in enumerate(shape) if length == 1]
    return full.sum((*range(added), *stretched)).reshape(shape)


@every_language
@pytest.mark.parametrize("dtype", FLOAT_DTYPES.values())
def test_a_scalar_kernel_rounds_once(framework, language, dtype):
    x, y = normal(300, dtype), normal(300, dtype, 1)
    out = framework.call(kernel(language, "axpy"), x, y, 3.0)
    assert out.dtype == dtype
    assert_close(out, 3 * widen(x) + widen(y))


@every_language
@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_batch_in_any_layout(language, layout):
    for first, second in BATCHES:
        for dtype in (np.float32, np.float16):
            x, y = lay_out([normal(first, dtype), normal(second, seed=1)], [layout])
            assert_close(kernel(language, "axpy")(x, y), 2 * widen(x) + widen(y))
            rows = normal((*first, 3), dtype), normal((*second, 3), dtype, 1), normal(3, dtype, 2)
            x, w, bias = lay_out(rows, [layout])
            want = widen(x) * widen(w) + widen(bias)
            assert_close(kernel(language, "scale_rows")(x, w, bias), want)


@every_language
def test_optional_arguments_and_attributes(framework, language):
    def pick(*args):
        return framework.call(kernel(language, "pick"), f32([1, 2, 3]), *args)

    keep = np.array([True, False, True])
    assert_same(pick(), [1, 2, 3])
    assert_same(pick(keep), [1, 0, 3])
    assert_same(pick(keep, 5.0, True, 'squäre"d'), [-1, -25, -9])


@every_language
def test_any_byte_is_a_bool(language):
    keep = np.array([0, 2, 255], np.uint8).view(bool)
    assert_same(kernel(language, "pick")(f32([1, 2, 3]), keep), [0, 2, 3])


def test_numbers_lists_and_integers_are_cast():
    assert_same(kernels().axpy([1, 2], 0.5), [2.5, 4.5])
    assert_same(kernels().axpy(i64([1, 2]), f32([1, 1])), [3, 5])
    assert_all_same(kernels().divide(np.int32([7, 8]), 2), [[3, 4], [1, 0], [False, True]])
    assert kernels().divide(np.int32([7]), 2).quotient.dtype == np.int32
    with pytest.raises(ValueError, match="divide: b holds 4294967296, which does not fit in int32"):
        kernels().divide(np.int32([7]), [2, 2**32])


def test_each_variable_gets_its_narrowest_type():
    def widths(*dtypes):
        return tuple(map(int, kernels().widths(*(np.zeros((), dtype) for dtype in dtypes))))

    assert widths(np.float16, bfloat16, np.int32) == (4, 4, 4)
    assert widths(np.float64, np.float32, np.int32) == (8, 4, 4)
    assert widths(np.float32, np.float32, np.int64) == (4, 4, 8)


@pytest.mark.parametrize(("dtype", "step"), [(np.float16, 2**-10), (bfloat16, 2**-7)])
def test_keep_half_gives_the_kernel_the_half_type(framework, dtype, step):
    assert_all_same(framework.call(kernels().half_step, np.ones(1, dtype)), [[1 + step], [2]])


def test_a_gradient_with_only_half_types_keeps_its_own(framework):
    gradients = framework.gradients(kernels().half_square, np.float16([1 + 2**-10]))
    assert_all_same(gradients, [[2 + 2**-9]])


def test_a_concrete_type_serves_every_dtype(framework):
    for dtype in FLOAT_DTYPES.values():
        root = framework.call(kernels().cube_root, np.array([8, -27], dtype))
        assert root.dtype == dtype
        assert_same(root, [2, -3])


def test_a_returned_array_may_have_any_strides(framework):
    x = normal((2, 3, 4))
    assert_same(framework.call(kernels().transpose, x), x.swapaxes(1, 2))


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_what_a_kernel_does_not_write_is_zero(dtype):
    for _ in range(3):
        kernels().scale_rows(np.ones((300, 40), dtype), np.ones(40, dtype))
        y, z = kernels().untouched_result(np.ones((300, 40), dtype))
        assert not y.any() and not z.any()


@every_language
@pytest.mark.parametrize("shapes", [[(3,), (3,)], [(2, 1, 3), (3,)], [(2, 1, 3), (1, 2, 3)]])
def test_a_call_that_has_become_quick_gives_the_same(language, shapes):
    """Once the driver knows that a kernel is quick, it has a shorter way for plain tensors."""
    x, w = normal(shapes[0]), normal(shapes[1], seed=1)
    for _ in range(40):
        assert_same(kernel(language, "scale_rows")(x, w), x * w)
        assert_same(kernel(language, "axpy")(x, w), 2 * x + w)
        assert_same(kernel(language, "axpy")(x[..., ::-1], x), 2 * x[..., ::-1] + x)
        assert not kernels().untouched_result(x).y.any()


def test_names_may_be_keywords_of_rust():
    assert_same(kernels().type(f32([[1, 2], [3, 4]]), 1), [2, 4])


@pytest.mark.parametrize("batch", [(), (0,), (1,), (5, 3), (4000,)])
def test_returns_add_up_over_the_batch(framework, batch):
    x = normal((*batch, 6), np.float16)
    of_row, of_column, positives = framework.call(kernels().totals, x)
    assert (of_row.dtype, of_column.dtype, positives.dtype) == (np.float32, np.float16, np.int32)
    assert_close(of_row, widen(x).sum(-1))
    assert_close(of_column, summed_to(widen(x), (6,)))
    assert positives == (x > 0).sum()


def test_a_long_sum_keeps_its_accuracy():
    x = np.broadcast_to(f32([0.1]), (3_000_000, 1))
    assert_close(kernels().totals(x).of_column, 3_000_000 * widen(x[0]))


@every_language
def test_a_formula_gives_a_kernel_its_gradient(framework, language):
    gradients = framework.gradients(kernel(language, "axpy"), f32([1, 2]), f32([5]), 3.0)
    assert_all_same(gradients, [[3, 3], [2]])


def test_a_formula_as_the_backward_of_a_kernel(framework):
    (gradient,) = framework.gradients(kernels().cube_root, f64([8, 27]))
    assert_close(gradient, [1 / 12, 1 / 27])


@every_language
@pytest.mark.parametrize("dtype", [np.float64, bfloat16])
def test_a_hand_written_backward(framework, language, dtype):
    x, w, bias = normal((40, 1, 8), dtype), normal((3, 8), dtype, 1), normal(8, dtype, 2)
    upstream = normal((40, 3, 8), dtype, 3)
    g, op = widen(upstream), kernel(language, "scale_rows")
    wanted = [summed_to(g * widen(w), x.shape), summed_to(g * widen(x), w.shape), g.sum((0, 1))]
    for args in ([x, w, bias], [x, w]):
        gradients = framework.gradients(op, *args, upstream=[upstream])
        for got, want in zip(gradients, wanted[: len(args)], strict=True):
            assert got.dtype == dtype
            assert_close(got, want)


@pytest.mark.parametrize(("first", "second"), BATCHES)
def test_gradients_add_up_where_scalars_were_broadcast(first, second):
    a, b = normal(first), normal(second, np.float64, 1)
    y, pull_back = opsmith.vjp(kernels().product, a, b)
    g = normal(y.shape, np.float64, 2)
    grad_a, grad_b = pull_back(g)
    assert (grad_a.dtype, grad_b.dtype) == (np.float32, np.float64)
    assert_close(grad_a, summed_to(g * b, first))
    assert_close(grad_b, summed_to(g * widen(a), second))


@every_language
@pytest.mark.parametrize("wanted", range(3))
def test_only_some_gradients_are_wanted(language, wanted):
    import torch

    args = [torch.tensor(values) for values in ([[1.0, 2], [3, 4]], [5.0, 6], [0.0, 0])]
    args[wanted].requires_grad_()
    kernel(language, "scale_rows")(*args).sum().backward()
    assert args[wanted].grad.tolist() == [[[5, 6], [5, 6]], [4, 6], [2, 2]][wanted]
