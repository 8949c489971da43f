import ml_dtypes
import numpy as np
import pytest
import torch

from opsmith import vjp


def lists(gradients):
    return [None if gradient is None else gradient.tolist() for gradient in gradients]


def test_each_gradient_has_its_arguments_shape_and_dtype(ops):
    a, b = np.array([[1], [2]], ml_dtypes.bfloat16), np.array([3, 4], np.float32)
    y, pullback = vjp(ops.product, a, b)
    assert y.tolist() == [[3, 4], [6, 8]]
    assert [gradient.dtype for gradient in pullback(y)] == [a.dtype, b.dtype]
    assert lists(pullback(np.eye(2))) == [[[3], [4]], [1, 2]]
    assert lists(pullback(None)) == [[[0], [0]], [0, 0]]


def test_keywords_and_defaults(ops):
    _, pullback = vjp(ops.affine, mode="squared", x=np.array([1.0, 2.0]), scale=3)
    assert lists(pullback([1, 1])) == [[6, 12], None]


def test_integer_arrays_get_no_gradient_and_lists_do(ops):
    assert lists(vjp(ops.pick, [5, 6], 1)[1](2)) == [[0, 2], None]
    factors = [4, 5]
    _, pullback = vjp(ops.product, np.array([2, 3]).astype(np.float32), factors)
    factors[0] = 99
    assert lists(pullback([1, 1])) == [[4, 5], [2, 3]]
    assert lists(vjp(ops.product, np.int8(2), np.float32(3))[1](1)) == [None, 2]
    assert vjp(ops.quotient, 4, 2)[1](None) == (None, None)


def test_several_results(ops):
    results, pullback = vjp(ops.powers, np.array(2.0))
    assert results.cube == 8
    assert lists(pullback(1, 10, None)) == [124]
    assert lists(pullback(results._replace(square=None))) == [96]
    assert lists(vjp(ops.growth, 0.0)[1](None, 3)) == [3]


def test_grad_order_zero_has_results_but_no_gradient(ops):
    y, pullback = vjp(ops.filled, 1.5, 2)
    assert y.tolist() == [1.5, 1.5]
    with pytest.raises(RuntimeError, match="^filled: .* grad_order is 0"):
        pullback(y)


@pytest.mark.parametrize(
    ("gradients", "error", "message"),
    [
        ((), TypeError, r"one gradient for each result \(y\), but got 0"),
        ((np.ones(1),), ValueError, r"gradient of y has shape \(1,\), but y has shape \(2,\)"),
        ((torch.ones(2),), TypeError, "gradient of y must be a NumPy array, not Tensor"),
        ((np.ones(2, complex),), TypeError, "gradient of y .*complex128"),
    ],
)
def test_a_wrong_gradient(ops, gradients, error, message):
    _, pullback = vjp(ops.product, [1, 2], 3)
    with pytest.raises(error, match=f"^product: .*{message}"):
        pullback(*gradients)


def test_only_ops_on_numpy_arrays(ops):
    for function in (np.multiply, lambda a, b: ops.product(a, b), None):
        with pytest.raises(TypeError, match="^vjp takes an opsmith op"):
            vjp(function, 1, 2)
    with pytest.raises(TypeError, match="^product: vjp takes NumPy arrays"):
        vjp(ops.product, torch.ones(1), 2)
    with pytest.raises(ValueError, match="^product: the batch axes of b"):
        vjp(ops.product, [1, 2], [1, 2, 3])
