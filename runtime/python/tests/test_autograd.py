import pytest
import torch
from torch.autograd import grad, gradcheck, gradgradcheck
from torch.utils.checkpoint import checkpoint


def leaf(values, dtype=torch.float64):
    return torch.tensor(values, dtype=dtype, requires_grad=True)


@pytest.mark.usefixtures("torch_path")
@pytest.mark.parametrize("name", ["product", "powers", "growth"])
def test_both_orders_agree_with_finite_differences(ops, name):
    args = [leaf([[0.5], [-1.5]]), leaf([1.0, 2.0, -0.25])][: 2 if name == "product" else 1]

    def float_results(*args):
        return tuple(result for result in getattr(ops, name)(*args) if result.is_floating_point())

    assert gradcheck(float_results, args)
    assert gradgradcheck(float_results, args)


def test_attributes_and_absent_arguments_reach_the_gradient(ops):
    x, bias = leaf([[1, 2], [3, 4]]), leaf([0, 0])
    (ops.affine(x, None, 3, 7, True, "squared") + ops.affine(x, bias)).sum().backward()
    assert (x.grad.tolist(), bias.grad.tolist()) == ([[-5, -11], [-17, -23]], [2, 2])


def test_each_gradient_has_its_arguments_dtype(ops):
    a, b = leaf([2], torch.bfloat16), leaf([1 + 2**-40])
    grad_a, grad_b = grad(ops.product(a, b), (a, b))
    assert (grad_a.dtype, grad_b.dtype) == (torch.bfloat16, torch.float64)
    assert (grad_a.tolist(), grad_b.tolist()) == ([1], [2])


def test_integer_tensors_and_lists_beside_a_leaf(ops):
    x, factors = leaf([1, 1]), [0.1, 3]
    total = ops.product(x, factors).sum() + ops.product(torch.tensor([0, 10]), x).sum()
    factors[0] = 99
    assert grad(total + ops.pick(x, 1), x)[0].tolist() == [0.1, 14]


@pytest.mark.parametrize(("result", "slope"), [("double", 2), ("y", 1)])
def test_a_backward_op_gets_zeros_for_an_unused_result(ops, result, slope):
    x = leaf(0.0)
    assert grad(getattr(ops.growth(x), result), x)[0] == slope


def test_what_is_recorded(ops):
    x = leaf(1.0)
    assert [result.requires_grad for result in ops.powers(x)] == [True, True, False]
    assert not ops.filled(x, 2).requires_grad
    assert not ops.product(x.detach(), 2).requires_grad
    with torch.no_grad():
        assert not ops.product(x, x).requires_grad


def test_a_derivative_beyond_grad_order_is_an_error(ops):
    x = leaf([2.0])
    (first,) = grad(ops.affine(x, mode="squared"), x, create_graph=True)
    assert first == 4
    with pytest.raises(RuntimeError, match="affine: a second derivative .* grad_order is 1"):
        grad(first, x)

    (first,) = grad(ops.powers(x).cube, x, create_graph=True)
    (second,) = grad(first, x, create_graph=True)
    assert (first, second) == (12, 12)
    with pytest.raises(RuntimeError, match="powers: a third derivative .* grad_order is 2"):
        grad(second, x)


def test_a_change_to_what_the_gradient_reads_is_noticed(ops):
    x, factor = leaf(1.0), torch.tensor(2.0)
    y, results = ops.product(x, factor), ops.growth(x)
    factor.add_(1)
    results.y.add_(1)
    for result in (y, results.double):
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            result.backward()


def test_a_result_that_the_gradient_does_not_read_may_be_changed(ops):
    x = leaf(1.0)
    assert grad(ops.growth(x).double.mul_(5), x)[0] == 10


@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpointing(ops, reentrant):
    x = leaf(3.0)
    checkpoint(lambda x: ops.product(ops.product(x, x), x), x, use_reentrant=reentrant).backward()
    assert x.grad == 27
