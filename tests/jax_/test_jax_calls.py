"""Arguments, dtypes and errors, at once and under `jit`."""

from functools import partial

import jax
import jax.numpy as jnp
import jax_support as ref
import numpy as np
import pytest
from jax_support import assert_alike, normal

import opsmith
from opsmith import ops

eager_and_jit = pytest.mark.parametrize("wrap", [lambda f: f, jax.jit], ids=["eager", "jit"])


def test_an_op_is_one_custom_call_with_no_callback():
    text = jax.jit(ops.rms_norm).lower(normal(3, 8), normal(8)).as_text()
    assert text.count("custom_call") == 1
    assert "opsmith::rms_norm@" in text
    assert "callback" not in text


@eager_and_jit
def test_keywords_optional_arguments_and_named_tuples(wrap):
    x, w = normal(3, 8), normal(8)
    results = wrap(lambda x, w: ops.add_rms_norm(x, weight=w, residual=x, eps=0.5))(x, w)
    assert type(results) is ops.AddRmsNormResult
    assert_alike(results, (ref.rms_norm(2 * x, w, 0.5), 2 * x))
    assert_alike(wrap(ops.layer_norm)(x, w, w), wrap(ops.layer_norm)(x, w) + w)


def test_each_kind_of_attribute(extra):
    x = jnp.ones(1)
    assert extra.πick(x, False, "a b") == 2
    assert extra.πick(x, np.True_, '"', 2) == -2.5
    assert extra.πick(x, True, '"', np.float32(0.5)) == -1
    assert [extra.πick(x, True, '"', zero)[0] for zero in (0.0, -0.0)] == [np.inf, -np.inf]
    assert np.isnan(extra.πick(x, True, '"', np.nan))
    assert extra.πick(x, True, '"', -np.inf) == -3
    assert ops.segment_sum(x[None], jnp.array([2]), jnp.array(3)).shape == (3, 1)


def test_an_attribute_that_keeps_changing_stops_being_compiled(extra, caplog):
    x = jax.device_put(np.ones(2, np.float32), jax.devices()[1])
    with jax.log_compiles():
        results = [extra.πick(x, False, "a b", 1 / k) for k in range(1, 60)]
    assert 0 < sum("Compiling" in record.message for record in caplog.records) <= 32
    assert_alike(results, [np.full(2, 2 + k, np.float32) for k in range(1, 60)])
    assert {device for y in results for device in y.devices()} == x.devices()


@eager_and_jit
def test_numbers_and_lists_take_no_part_in_promotion(wrap):
    half = jnp.full(2, 3, jnp.bfloat16)
    # Rounded to bfloat16 first, the factor would be 1.
    want = jnp.full(2, np.float32(3) * np.float32(1.001) - 3, jnp.bfloat16)
    assert_alike(wrap(lambda x, s: ops.muladd(x, s, -3.0))(half, 1.001), want)
    assert_alike(wrap(lambda x: ops.muladd([1.001, 1.001], x, -3.0))(half), want)
    assert_alike(wrap(lambda x, s: ops.muladd(x, s, 0.0))(half, 2), 2 * half)
    loss = wrap(lambda x: ops.cross_entropy(x, [0, -100]))(jnp.zeros((2, 2)))
    assert_alike(loss, np.float32([np.log(2), 0]))


def test_a_number_keeps_float64s_precision(x64):
    assert ops.muladd(jnp.ones(()), 0.1, 0.0) == 0.1
    assert jax.jit(lambda s: ops.muladd(jnp.ones((), jnp.float32), s, 0.0))(0.1).dtype == "float32"


def test_weak_arrays_alone_have_the_default_dtype():
    assert_alike(jax.grad(ops.silu)(1.5), jax.grad(jax.nn.silu)(1.5))
    assert_alike(jax.jit(ops.silu)(2), jax.nn.silu(2.0))
    assert "f64" not in jax.jit(ops.silu).lower(jnp.full(4, 2.0)).as_text()


@eager_and_jit
def test_int64_results_saturate_without_x64(extra, wrap):
    counts, large = wrap(lambda ids: extra.count(ids, 3))(jnp.array([0, 1, 2, 2]))
    assert_alike(counts, np.int32([1, 1, 2]), 0)
    assert_alike(large, np.int32([0, 2 * 10**9, 2**31 - 1, 2**31 - 1]), 0)


def test_int64_results_with_x64(extra, x64):
    assert_alike(extra.count(jnp.array([2]), 3).large, np.int64([4 * 10**9]), 0)


def test_a_list_that_needs_x64_is_refused_without_it():
    with pytest.raises(ValueError, match="cross_entropy: target holds 4294967296.*x64"):
        ops.cross_entropy(normal(1, 3), [2**32])


@pytest.mark.parametrize("size", [1, 1 << 20], ids=["one thread", "several"])
def test_subnormal_numbers_are_not_flushed(size):
    x = np.full(size, 1e-40, np.float32)
    got = jax.jit(lambda x: ops.muladd(x, 1e30, 0.0))(jnp.asarray(x))
    np.testing.assert_array_equal(got, x * np.float32(1e30))


def test_shapes_without_data():
    q, scale = jax.eval_shape(ops.quantize_rows, jax.ShapeDtypeStruct((2**20, 2**20), "bfloat16"))
    assert (q.shape, q.dtype, scale.shape, scale.dtype) == (
        (2**20,) * 2,
        "int8",
        (2**20,),
        "float32",
    )


@eager_and_jit
@pytest.mark.parametrize(
    ("call", "arrays"),
    [
        (ops.rms_norm, [np.ones((2, 3), np.float32), np.ones(4, np.float32)]),
        (ops.swiglu, [np.ones(2, np.float32), np.ones(3, np.float32)]),
        (ops.silu, [np.ones(2, np.int32)]),
        (ops.cross_entropy, [np.ones((1, 3), np.float32), np.ones(1, np.float32)]),
        (lambda x: ops.cross_entropy(x, [0.5]), [np.ones((1, 3), np.float32)]),
        (lambda x: ops.swiglu(x, [[1], [2, 3]]), [np.ones(1, np.float32)]),
        (lambda x: ops.swiglu(x, None), [np.ones(1, np.float32)]),
        (lambda x: ops.avg_pool1d(x, 9), [np.ones(3, np.float32)]),
        (lambda x: ops.avg_pool1d(x, 1.0), [np.ones(3, np.float32)]),
        (lambda x: ops.gelu(x, "fast"), [np.ones(3, np.float32)]),
    ],
)
def test_a_wrong_call_raises_what_it_does_with_numpy(wrap, call, arrays):
    with pytest.raises((TypeError, ValueError)) as expected:
        call(*arrays)
    with pytest.raises(expected.type) as raised:
        wrap(call)(*map(jnp.asarray, arrays))
    assert str(raised.value).splitlines()[0] == str(expected.value)


def test_an_index_error():
    logits, target = normal(2, 3), jnp.array([0, 7])
    message = "cross_entropy: index 7 is out of range for logits"
    with pytest.raises(IndexError, match=f"^{message}"):
        ops.cross_entropy(logits, target)
    with pytest.raises(IndexError, match=f"^{message}"):
        jax.grad(lambda x: ops.cross_entropy(x, target).sum())(logits)
    with pytest.raises(jax.errors.JaxRuntimeError, match=f"IndexError: {message}"):
        jax.jit(ops.cross_entropy)(logits, target).block_until_ready()
    assert np.isfinite(jax.jit(ops.cross_entropy)(logits, target % 3)).all()


def test_refusals():
    x = normal(4)
    with pytest.raises(TypeError, match="muladd: c is an attribute.*static_argnums"):
        jax.jit(ops.muladd)(x, x, 2.0)
    with pytest.raises(TypeError, match="a is a JAX array, but b is a NumPy array"):
        ops.muladd(x, np.ones(4), 2.0)
    with pytest.raises(TypeError, match="add_rms_norm_: JAX arrays .* Use add_rms_norm,"):
        ops.add_rms_norm_(x, x, x)
    with pytest.raises(TypeError, match="silu: x is complex64"):
        ops.silu(x.astype("complex64"))
    with pytest.raises(TypeError, match="swiglu: .* cannot mix devices"):
        ops.swiglu(*(jax.device_put(x, device) for device in jax.devices()[:2]))
    with pytest.raises(
        TypeError, match="silu: it runs only on the CPU and on CUDA, and not on tpu"
    ):
        jax.jit(ops.silu).trace(x).lower(lowering_platforms=("tpu",))
    with pytest.raises(TypeError, match=r"jax\.vjp"):
        opsmith.vjp(ops.silu, x)


def test_static_attributes_constants_and_disabled_jit():
    x = normal(4)
    assert_alike(jax.jit(ops.muladd, static_argnames="c")(x, x, c=2.0), x * x + 2)
    assert_alike(jax.jit(lambda: ops.muladd(x, x, 2.0))(), x * x + 2)
    with jax.disable_jit():
        assert_alike(ops.muladd(x, x, 2.0), x * x + 2)


def test_debug_nans_names_the_op():
    with jax.debug_nans(), pytest.raises(FloatingPointError, match="rms_norm"):
        ops.rms_norm(jnp.zeros(2), jnp.ones(2), 0.0)


def test_more_large_calls_at_once_than_xla_has_threads():
    xs = [normal(512, 1024 + k) for k in range(8)]
    program = jax.jit(lambda xs: [ops.softmax(x) for x in xs])
    runs = [program(jax.device_put(xs, device)) for device in jax.devices()]
    for results in runs:
        assert_alike(results, [ops.softmax(np.asarray(x)) for x in xs], 0)


def test_a_program_that_takes_a_freed_ones_place_is_bound_afresh():
    for k in range(24):
        x = np.ones(1 + k // 2 % 2, [np.float32, np.float16][k // 4 % 2])
        program = jax.jit(partial(ops.muladd, c=k // 8)).lower(x, x).compile()
        assert_alike(program(x, x), x + k // 8, 0)
        del program
