"""`dtype` attributes and fp8, in each framework."""

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import paddle
import pytest
import torch
from support import FLOAT8, bfloat16, f32
from support.compare import assert_all_same, assert_close, assert_same, widen
from support.frameworks import by_name
from support.processes import python
from support.tracers import TRACERS, Traced

from opsmith import ops

X = f32([[1, 2, 3], [4, 5, 7]])
CODES = np.arange(256, dtype=np.uint8)
SPELLINGS = [
    "bfloat16",
    bfloat16,
    np.dtype(bfloat16),
    torch.bfloat16,
    jnp.bfloat16,
    paddle.bfloat16,
]


def test_a_dtype_attribute_takes_any_frameworks_dtype_or_a_name(framework, own):
    for spelling in SPELLINGS:
        assert framework.call(own.convert, X, spelling).dtype == bfloat16
    assert framework.call(own.convert, X.astype(np.float64)).dtype == np.float32


@pytest.mark.parametrize("name", TRACERS)
def test_a_dtype_attribute_in_a_graph(name, own):
    native = {"torch": torch, "jax": jnp, "paddle": paddle}[name].bfloat16
    for spelling in native, "bfloat16":
        assert Traced(name).call(own.convert, X, spelling).dtype == bfloat16
    assert Traced(name).call(own.convert, X).dtype == np.float32
    assert Traced(name).call(own.convert, X, "float8_e5m2").dtype == "float8_e5m2"


@pytest.mark.parametrize("wrong", ["int8", "fp8", np.int8, torch.float64, float, 3, None, [1]])
def test_a_wrong_dtype_is_refused(framework, own, wrong):
    message = "convert: to must be float32, bfloat16, float8_e4m3fn or float8_e5m2, not "
    with pytest.raises(TypeError, match=message):
        framework.call(own.convert, X, wrong)


def test_gradients_round_as_the_forward_call_does(caller, own):
    x = f32([1.1, 2.7, -0.33])
    for name in "bfloat16", "float8_e5m2":
        rounded = widen(x.astype(name))
        assert_same(caller.call(own.rounded_square, x, name), rounded**2)
        assert_all_same(caller.gradients(own.rounded_square, x, name), [2 * rounded])


def test_second_derivatives_keep_the_dtype(own):
    x = f32([1.1, 2.7])
    rounded = widen(x.astype("float8_e5m2"))

    def loss(x):
        return (own.rounded_square(x, "float8_e5m2") ** 2).sum()

    for hessian in torch.func.hessian(loss)(torch.tensor(x)), jax.hessian(loss)(jnp.array(x)):
        assert_close(np.asarray(hessian), np.diag(12 * rounded**2))


@pytest.mark.parametrize("name", FLOAT8)
def test_every_code_of_fp8_is_read_and_written(caller, own, name):
    codes = CODES.view(name)
    # Paddle's graphs take no input of this dtype.
    if (getattr(caller, "name", None), name) == ("paddle", "float8_e5m2"):
        with pytest.raises(TypeError, match="float8_e5m2"):
            caller.call(own.convert, codes, "float32")
        return
    values = caller.call(own.convert, codes, "float32")
    assert_same(values, codes)
    assert_same(np.signbit(values[values == 0]), [False, True])
    written = caller.call(own.convert, values, name)
    assert written.dtype == name
    is_finite = np.isfinite(values)
    assert_same(written.view(np.uint8)[is_finite], CODES[is_finite])
    assert_same(np.isnan(written), np.isnan(values))


@pytest.mark.parametrize("source", [np.float32, np.float64])
@pytest.mark.parametrize("name", FLOAT8)
def test_a_write_to_fp8_rounds_to_even_and_saturates(on_each_device, name, source):
    values = np.unique(widen(CODES.view(name)))
    values = values[np.isfinite(values)].astype(source)
    below, above = values[:-1], values[1:]
    ties, top = (below + above) / 2, ml_dtypes.finfo(name).max

    def convert(x):
        return on_each_device("forms").convert(np.asarray(x, source), name)

    assert_same(convert(ties), ties.astype(name))
    assert_same(convert(np.nextafter(ties, below)), below)
    assert_same(convert(np.nextafter(ties, above)), above)
    beyond = [1.07 * float(top), 1e30, np.inf, -1e30, -np.inf, np.nan]
    assert_same(convert(beyond), f32([top, top, top, -top, -top, np.nan]))


@pytest.mark.parametrize("name", ["numpy", "torch", "jax"])
def test_the_gradient_of_an_fp8_argument_is_fp8(name, own):
    x, upstream = X.astype("float8_e4m3fn"), f32([[0.3, 1, 1000], [-2, 0, 17]])
    (gradient,) = by_name(name).gradients(own.convert, x, "float32", upstream=[upstream])
    assert gradient.dtype == x.dtype
    assert_same(gradient, [[0.3125, 1, 448], [-2, 0, 16]])


def test_fp8_is_never_promoted():
    small = X.astype("float8_e5m2")
    with pytest.raises(TypeError, match="a is float8_e5m2 and b is float32, but 8-bit floats are"):
        ops.muladd(small, X, 0.0)
    with pytest.raises(TypeError, match="x is float8_e5m2, but T must be"):
        ops.silu(small)


def test_numpy_without_ml_dtypes_says_that_it_lacks_fp8():
    script = (
        "import sys; sys.modules['ml_dtypes'] = None\n"
        "import numpy, opsmith.ops\n"
        "opsmith.ops.quantize_groups_fp8(numpy.ones(4, 'float32'), 2)"
    )
    last = python("-c", script).stderr.splitlines()[-1]
    assert last.startswith("TypeError: quantize_groups_fp8:") and "NumPy itself has no fp8" in last
