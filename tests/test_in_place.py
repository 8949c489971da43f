"""`name_` gives the values of `name`, in the tensors that it was passed."""

import numpy as np
import pytest
from support import as_tuple, bfloat16, f32, library, quick
from support.cases import Random
from support.compare import assert_all_same, assert_same
from support.frameworks import NAMES, by_name
from support.layouts import LAYOUTS, WRITABLE, lay_out

import opsmith
from opsmith import ops

# Each has its library, its arguments' shapes, and the argument that each result goes to.
OPS = {
    "add_rms_norm": ("standard", lambda b, n: [(b, n), (b, n), (n,)], [0, 1]),
    "axpy": ("in_place", lambda b, n: [(n,), (b, n)], [1]),
    "normalize": ("in_place", lambda b, n: [(b * n,)], [0]),
    "swap_halves": ("in_place", lambda b, n: [(b, 2 * n)], [0]),
    "transpose": ("in_place", lambda b, n: [(min(n, 300),) * 2], [0]),
    "track": ("in_place", lambda b, n: [(b, n), (n,)], [None, 1]),
    "deposit": ("in_place", lambda b, n: [(2, b, n), (b, n)], [1]),
    "deposit_reversed": ("in_place", lambda b, n: [(b, 2, n), (b, 1, n)], [1]),
}


@pytest.fixture(params=[name for name in NAMES if name != "jax"])
def framework(request):
    """JAX's arrays cannot change."""
    return by_name(request.param)


@pytest.fixture(scope="module")
def own():
    return library("in_place")


def functions(name):
    module = library(OPS[name][0])
    return getattr(module, name), getattr(module, f"{name}_")


def arguments(name, b, n, dtype=np.float32):
    random = Random(b, n)
    return [random(*shape).astype(dtype) for shape in OPS[name][1](b, n)]


def check(framework, name, args):
    plain, in_place = functions(name)
    expected = as_tuple(framework.call(plain, *args))
    tensors = list(map(framework.wrap, args))
    results = as_tuple(in_place(*tensors))
    assert_all_same(map(framework.unwrap, results), expected)
    for result, at in zip(results, OPS[name][2], strict=True):
        assert at is None or result is tensors[at]


@pytest.mark.parametrize("layout", WRITABLE)
@pytest.mark.parametrize("name", OPS)
def test_any_layout(framework, name, layout):
    if layout not in framework.layouts:
        pytest.skip("the framework has no such tensors")
    for dtype in (np.float32, bfloat16):
        check(framework, name, lay_out(arguments(name, 5, 37, dtype), [layout]))


@pytest.mark.parametrize(("b", "n"), [(0, 3), (3, 0), (1, 1), (517, 1031), (1, 300_007)])
@pytest.mark.parametrize("name", OPS)
def test_any_size(framework, name, b, n):
    for layout in quick(["dense"], ["dense", "transposed", "padded"]):
        check(framework, name, lay_out(arguments(name, b, n), [layout]))


def test_several_results_are_a_named_tuple():
    x, residual, weight = arguments("add_rms_norm", 2, 3)
    assert type(ops.add_rms_norm_(x, residual, weight=weight)) is ops.AddRmsNormResult


def test_destinations_may_be_slices_of_one_buffer(framework):
    values, weight = f32(Random(0)(6, 24)), f32(Random(1)(8))
    y, total = ops.add_rms_norm(values[:, :8], values[:, 16:], weight)
    expected = np.concatenate([y, values[:, 8:16], total], axis=1)
    buffer = framework.wrap(values)
    ops.add_rms_norm_(buffer[:, :8], buffer[:, 16:], framework.wrap(weight))
    assert_same(framework.unwrap(buffer), expected)


@pytest.mark.parametrize(
    ("source", "destination"),
    [
        (np.s_[:, :], np.s_[:, :]),
        (np.s_[:-1, :], np.s_[1:, :]),
        (np.s_[:, :-1], np.s_[:, 1:]),
        (np.s_[0, :], np.s_[:, :]),
        (np.s_[:, :1], np.s_[:, :]),
    ],
)
def test_an_argument_may_overlap_the_destination(framework, own, source, destination):
    values = f32(Random(0)(40, 70))
    expected = values.copy()
    expected[destination] = own.axpy(values[source], values[destination])
    buffer = framework.wrap(values)
    own.axpy_(buffer[source], buffer[destination])
    assert_same(framework.unwrap(buffer), expected)


@pytest.mark.parametrize(
    ("pick", "error", "message"),
    [
        (lambda x, r, w, wide: (x, x, w), ValueError, "residual: it shares memory with x"),
        (lambda x, r, w, wide: (x[1:], x[:-1], w), ValueError, "residual: it shares memory with x"),
        (lambda x, r, w, wide: (x, r[0], w), ValueError, r"residual: it has shape \(8,\)"),
        (lambda x, r, w, wide: (x, r[:1], w), ValueError, r"residual: it has shape \(1, 8\)"),
        (lambda x, r, w, wide: (x, r, wide), TypeError, "x: it is float32, and y is float64"),
        (
            lambda x, r, w, wide: (x[0], [1.0] * 8, w),
            TypeError,
            "residual: it is a number or a list",
        ),
    ],
)
def test_a_refused_call_changes_nothing(framework, pick, error, message):
    values = [*arguments("add_rms_norm", 4, 8), np.ones(8)]
    tensors = [framework.wrap(x.copy()) for x in values]
    with pytest.raises(error, match=f"add_rms_norm_: cannot write into {message}"):
        ops.add_rms_norm_(*pick(*tensors))
    assert_all_same(map(framework.unwrap, tensors), values)


def test_a_broadcast_destination_is_refused(framework):
    x, residual, weight = lay_out(arguments("add_rms_norm", 4, 8), ["dense", "broadcast"])
    before = x.copy()
    tensors = list(map(framework.wrap, (x, residual, weight)))
    with pytest.raises(ValueError, match="residual: it is broadcast"):
        ops.add_rms_norm_(*tensors)
    assert_same(framework.unwrap(tensors[0]), before)


def test_numpy_values_that_cannot_be_written(own):
    with pytest.raises(ValueError, match="axpy_: cannot write into y: it is read-only"):
        own.axpy_(1.0, LAYOUTS["read-only"](np.ones(3)))
    with pytest.raises(TypeError, match="axpy_: cannot write into y: it is a NumPy scalar"):
        own.axpy_(1.0, np.float32(1))


def test_vjp_points_to_the_plain_op(own):
    with pytest.raises(TypeError, match="vjp takes axpy, not axpy_"):
        opsmith.vjp(own.axpy_, np.ones(3), np.ones(3))
