"""`torch.func`, forward mode, and batched gradients."""

import itertools

import pytest
import torch
from support import as_tuple, quick
from support.cases import CASES, DIFFERENTIABLE
from torch.autograd import forward_ad, gradcheck, gradgradcheck
from torch.func import grad, hessian, jacfwd, jacrev, jvp, vmap
from torch.testing import assert_close
from torch_support import assert_like, case_arguments, is_float, own, randn

from opsmith import ops

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")

FEW = ["muladd/outer", "add_rms_norm", "layer_norm/no-bias", "cross_entropy", "segment_sum", "rope"]


def looped(function, in_dims):
    def loop(*args):
        pairs = list(zip(args, in_dims, strict=True))
        count = next(x.shape[axis] for x, axis in pairs if axis is not None)
        calls = [
            [x if axis is None else x.select(axis, k) for x, axis in pairs] for k in range(count)
        ]
        return tuple(map(torch.stack, zip(*(as_tuple(function(*it)) for it in calls), strict=True)))

    return loop


def check_vmap(function, args):
    """Maps every subset of the tensors, by their last axis."""
    choices = [(None, -1) if isinstance(x, torch.Tensor) else (None,) for x in args]
    for in_dims in list(itertools.product(*choices))[1:]:
        stacked = [
            x if axis is None else torch.stack([x, 0.9 * x if is_float(x) else x.flip(0)], axis)
            for x, axis in zip(args, in_dims, strict=True)
        ]
        assert_like(vmap(function, in_dims), looped(function, in_dims), *stacked)


@pytest.mark.parametrize(
    "name", quick([*FEW, "quantize_rows"], sorted(CASES.keys() - {"embedding_bag"}))
)
def test_vmap(name):
    check_vmap(CASES[name].op, case_arguments(name))


@pytest.mark.parametrize("scale", [(), (1,), (3,), (5, 2, 1)])
def test_vmap_keeps_sums_over_the_batch_apart(scale):
    check_vmap(own().moments, [randn(2, 3, 4, grad=True), randn(*scale, grad=True)])


def test_nested_and_empty_vmap():
    mix, args = (
        own().mix,
        (randn(2, 5, 4, grad=True), randn(3, grad=True), randn(2, 3, 4, grad=True)),
    )
    inner, outer = (None, 0, 0), (0, None, 0)
    assert_like(vmap(vmap(mix, inner), outer), looped(looped(mix, inner), outer), *args)
    assert vmap(ops.rms_norm, (None, 0))(randn(2, 4), randn(0, 4)).shape == (0, 2, 4)
    assert_close(
        vmap(lambda x: ops.muladd(x, [1, 2], 0))(randn(3)), randn(3)[:, None] * torch.tensor([1, 2])
    )


def test_the_mapped_axis_is_no_core_axis():
    with pytest.raises(ValueError, match=r"softmax: x has shape \(\)"):
        vmap(ops.softmax)(randn(3))


@pytest.mark.parametrize("name", quick(FEW, DIFFERENTIABLE))
def test_jacrev(name):
    case, args = CASES[name], case_arguments(name, 2, 4)
    argnums = tuple(at for at, x in enumerate(args) if is_float(x))
    op = lambda *args: as_tuple(case.op(*args))  # noqa: E731
    reference = lambda *args: as_tuple(case.reference(*args))  # noqa: E731
    leaves = [args[at] for at in argnums]

    def of_leaves(*values):
        given = dict(zip(argnums, values, strict=True))
        return reference(*(given.get(at, x) for at, x in enumerate(args)))

    assert_close(
        jacrev(op, argnums)(*args), torch.autograd.functional.jacobian(of_leaves, tuple(leaves))
    )


@pytest.mark.parametrize("op", [ops.rms_norm, torch.ops.opsmith.rms_norm])
def test_gradients_for_each_sample(op):
    def per_sample(norm):
        return vmap(grad(lambda w, x: norm(x, w).sin().sum()), (None, 0))(randn(4), randn(5, 2, 4))

    assert_close(per_sample(op), per_sample(CASES["rms_norm"].reference))


def mix_reference(a, b, w):
    return (a * b[..., None]).sin() * w + a.flip(-1) * w**2


SECOND_ORDER = {
    "mix": (mix_reference, [(2, 3), (2,), (3,)]),
    "growth": (lambda x, rate: (2 * x, (rate * x).exp()), [(2, 3), (3,)]),
}


@pytest.mark.parametrize("name", SECOND_ORDER)
@pytest.mark.parametrize(
    "second", [hessian, lambda f, argnums: jacrev(jacrev(f, argnums), argnums)]
)
def test_second_derivatives(name, second):
    reference, shapes = SECOND_ORDER[name]

    def of(op):
        loss = lambda *args: as_tuple(op(*args))[-1].cos().sum()  # noqa: E731
        return second(loss, tuple(range(len(shapes))))(*(randn(*shape) for shape in shapes))

    assert_close(of(getattr(own(), name)), of(reference))


@pytest.mark.parametrize("name", SECOND_ORDER)
def test_both_modes_agree_with_finite_differences(name):
    op, args = getattr(own(), name), [randn(*shape, grad=True) for shape in SECOND_ORDER[name][1]]
    assert gradcheck(op, args, check_forward_ad=True, check_batched_grad=True)
    assert gradgradcheck(op, args, check_fwd_over_rev=True, check_batched_grad=True)


def test_forward_mode_beside_a_number():
    mix, (a, w) = own().mix, (randn(2, 3), randn(3))
    expected = jacfwd(lambda w: mix_reference(a, torch.tensor(0.5), w))(w)
    assert_close(jacfwd(lambda w: mix(a, 0.5, w))(w), expected)


def with_dual(function, x):
    with forward_ad.dual_level():
        return function(forward_ad.make_dual(x, x))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: jvp(ops.gelu, (x,), (x,)), "gelu: forward-mode .* needs grad_order: 2"),
        (lambda x: jvp(torch.ops.opsmith.gelu, (x,), (x,)), "gelu: forward-mode"),
        (lambda x: with_dual(ops.gelu, x), "gelu: forward-mode"),
        (lambda x: jacrev(jacrev(ops.gelu))(x), "gelu: a second derivative .* grad_order is 1"),
        (lambda x: jacfwd(jacfwd(ops.silu))(x), "silu: forward-mode .* cannot go over forward"),
        (lambda x: jacrev(jacfwd(ops.silu))(x), "silu: .* grad_order is 2"),
        (lambda x: jacrev(jacrev(jacrev(ops.silu)))(x), "silu: a third derivative"),
    ],
)
def test_a_derivative_that_the_spec_lacks_is_never_zero(call, message):
    with pytest.raises(RuntimeError, match=message):
        call(randn(3))


def test_with_grad_order_0_the_results_are_constants():
    x = randn(3, dtype=torch.float32)
    assert_close(
        grad(lambda x: ops.quantize_rows(x).scale * x.sum())(x),
        ops.quantize_rows(x).scale.expand(3),
    )


def test_a_pullback_outlives_its_transform():
    x = randn(3)
    assert_close(
        torch.func.vjp(ops.gelu, x)[1](x), torch.func.vjp(torch.nn.functional.gelu, x)[1](x)
    )
