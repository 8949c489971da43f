"""What `name_` owes autograd and the transforms. Its values are in tests/test_in_place.py."""

import pytest
import torch
from torch.func import functionalize, grad, jvp, vmap
from torch.testing import assert_close
from torch_support import assert_like, own, randn

from opsmith import ops

BOTH = pytest.mark.parametrize(
    "add_rms_norm_", [ops.add_rms_norm_, torch.ops.opsmith.add_rms_norm_], ids=["function", "ops"]
)


def by_copying(x, residual, weight):
    y, total = ops.add_rms_norm(x.clone(), residual.clone(), weight.clone())
    return x.copy_(y), residual.copy_(total)


@BOTH
@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad, torch.inference_mode])
def test_a_write_to_a_saved_tensor_is_noticed(add_rms_norm_, mode):
    for saved in range(2):
        tensors, weight = [randn(2, 3), randn(2, 3)], randn(3)
        loss = (tensors[saved] * randn(3, grad=True)).sum()
        with mode():
            add_rms_norm_(*tensors, weight)
        assert weight._version == 0
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            loss.backward()


@BOTH
@pytest.mark.parametrize(
    "pick",
    [
        lambda a, w: (a[0] * 1, a[1] * 1, w),
        lambda a, w: (randn(2, 3), randn(2, 3) + 1, w),
        lambda a, w: (a[0], a[1], w),
        lambda a, w: (a[0], a[1], a[1, 0]),
    ],
    ids=["results", "constants", "views", "overlapping weight"],
)
def test_gradients(add_rms_norm_, pick):
    def through(function):
        def model(a, w):
            base = a.sin()
            x, residual, weight = pick(base, w)
            results = function(x, residual, weight)
            assert results[0] is x and results[1] is residual
            return x * residual, base

        return model

    assert_like(
        through(add_rms_norm_), through(by_copying), randn(2, 2, 3, grad=True), randn(3, grad=True)
    )


def inference_tensor():
    with torch.inference_mode():
        return torch.ones(2, 3, dtype=torch.float64)


@BOTH
@pytest.mark.parametrize("records", [False, True])
@pytest.mark.parametrize(
    ("make", "error", "problem"),
    [
        (lambda x: randn(2, 3, grad=True), RuntimeError, "is a leaf that requires a gradient"),
        (lambda x: randn(4, 3, grad=True)[:2], RuntimeError, "is a view of a leaf"),
        (lambda x: randn(4, 3, grad=True).sin().chunk(2)[0], RuntimeError, "is a view that"),
        (lambda x: inference_tensor(), RuntimeError, "is an inference tensor"),
        (lambda x: randn(3).expand(2, 3), ValueError, "is broadcast"),
        (lambda x: x[:], ValueError, "shares memory with x"),
        (lambda x: randn(2, 3).float(), TypeError, "is float32"),
    ],
)
def test_a_refused_call_changes_nothing(add_rms_norm_, records, make, error, problem):
    x = randn(2, 3)
    with pytest.raises(error, match=f"add_rms_norm_: cannot write into residual: it {problem}"):
        add_rms_norm_(x, make(x), randn(3, grad=records))
    assert (x._version, x.requires_grad) == (0, False)
    assert_close(x, randn(2, 3))


@BOTH
def test_leaves_and_inference_tensors_where_they_may_change(add_rms_norm_):
    weight = randn(3)
    for mode, x in [
        (torch.no_grad, randn(2, 3, grad=True)),
        (torch.inference_mode, inference_tensor()),
    ]:
        with mode():
            expected = ops.add_rms_norm(x, randn(2, 3), weight).y
            add_rms_norm_(x, randn(2, 3), weight)
        assert_close(x, expected)


def test_a_destination_with_the_negative_bit():
    z = torch.complex(randn(3), randn(3)).conj()
    own().update_(1.0, z.imag)
    assert_close(z.imag.resolve_neg(), randn(3) ** 2 + 1)


def test_a_write_to_a_lazy_clone_leaves_its_source():
    source = randn(3)
    clone = torch._lazy_clone(source)
    own().update_(1.0, clone)
    assert_close((source, clone), (randn(3), randn(3) ** 2 + 1))


def test_a_meta_destination():
    state = torch.ones(3, device="meta")
    old, new = own().update_(1.0, state)
    assert (old.is_meta, new is state, state._version) == (True, True, 1)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
@pytest.mark.parametrize(
    "transform",
    [
        vmap,
        functionalize,
        lambda f: grad(lambda x: f(x).sum()),
        lambda f: lambda x: jvp(f, (x,), (x,)),
        lambda f: grad(lambda x: vmap(f)(x).sum()),
        lambda f: lambda x: torch.autograd.grad(vmap(f)(x.requires_grad_()).sum(), x),
    ],
)
def test_transforms(transform):
    update_ = own().update_

    def model(x):
        state = x.sin()
        return update_(x, state).old * state

    assert_close(
        transform(model)(randn(2, 3)),
        transform(lambda x: x.sin() * (x.sin() ** 2 + x))(randn(2, 3)),
    )


def test_vmap_writes_into_what_is_mapped():
    state = randn(2, 3)
    vmap(own().update_, (None, 1))(1.0, state)
    assert_close(state, randn(2, 3) ** 2 + 1)
    x = randn(2, 3)
    with pytest.raises(ValueError, match="residual: it is not mapped by vmap"):
        vmap(ops.add_rms_norm_, (0, None, None))(x, randn(3), randn(3))
    assert_close(x, randn(2, 3))
