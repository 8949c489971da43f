"""Returns that may be None, dtype attributes, fp8 and `batch_index`, in each framework."""

from functools import partial

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import paddle
import pytest
import torch
from support import FLOAT8, bfloat16, f32, i64, library, references
from support.both_ways import whole
from support.cases import Random
from support.compare import assert_all_same, assert_close, assert_same, widen
from support.frameworks import NAMES, by_name
from support.processes import python
from support.tracers import TRACERS

from opsmith import jit, ops

X, SHIFT = f32([[1, 2, 3], [4, 5, 7]]), f32([[1, 1, 1], [2, 0, 2]])
CODES = np.arange(256, dtype=np.uint8)


@pytest.fixture(scope="module")
def own():
    return library("forms")


class Traced:
    """A framework in which each op runs inside one graph."""

    def __init__(self, name):
        self.name, self.framework, self.tracer = name, by_name(name), TRACERS[name]

    def call(self, op, *args):
        return self.framework.call(partial(self.run, op), *args)

    def gradients(self, op, *args, upstream=None):
        return self.framework.gradients(partial(self.run, op), *args, upstream=upstream)

    def run(self, op, *args):
        tensors = {at: x for at, x in enumerate(args) if type(x).__name__.endswith(TENSORS)}
        plain = [None if at in tensors else x for at, x in enumerate(args)]
        places = list(tensors)

        def function(given):
            values = list(plain)
            for k in range(len(places)):
                values[places[k]] = given[k]
            return op(*values)

        results = self.tracer(function, True)(list(tensors.values()))
        return tuple(results) if isinstance(results, list) else results


TENSORS = ("Tensor", "ArrayImpl", "Tracer")


@pytest.fixture(params=[*NAMES, *(f"traced {name}" for name in TRACERS)])
def caller(request):
    how, _, name = request.param.rpartition(" ")
    return Traced(name) if how else by_name(name)


def test_a_return_is_none_where_its_condition_is_false(caller, own):
    y, moved, head = caller.call(own.center, X, SHIFT, False, 2)
    assert moved is None
    assert_all_same([y, head], [X - SHIFT, X[:, :2] ** 2])
    # A length that would be negative belongs to no result.
    y, moved, head = caller.call(own.center, X, SHIFT, True, -1)
    assert head is None
    assert_all_same([y, moved], [X - SHIFT, 2 * SHIFT])


def test_gradients_past_an_absent_result(caller, own):
    ones = np.ones_like(X)
    gradients = caller.gradients(own.center, X, SHIFT, False, 1, upstream=[ones, None, ones[:, :1]])
    assert_all_same(gradients, [[[3, 1, 1], [9, 1, 1]], -ones])


def test_an_only_return_may_be_none(caller, own):
    def twice(x):
        return x + 1 if own.maybe(x) is None else x, own.maybe(x, 2.0)

    assert_all_same(caller.call(twice, X), [X + 1, 2 * X])
    if caller is not by_name("numpy"):
        assert_all_same(caller.gradients(twice, X), [np.full_like(X, 3)])


@pytest.mark.parametrize("name", ["numpy", "torch", "paddle"])
def test_a_skipped_pair_leaves_its_argument_alone(name, own):
    framework = by_name(name)
    x, shift = framework.wrap(X.copy()), framework.wrap(SHIFT.copy())
    y, moved, _ = own.center_(x, shift, False)
    assert y is x and moved is None
    assert_all_same(framework.unwrap_all([x, shift]), [X - SHIFT, SHIFT])
    if name != "numpy":
        counter = "_version" if name == "torch" else "inplace_version"
        assert getattr(x, counter) > getattr(shift, counter) == 0

    # Neither of these could be a destination.
    own.center_(x, [1, 1, 1], False)
    own.center_(x, x, False)
    assert_same(framework.unwrap(x), np.zeros_like(X))
    with pytest.raises(ValueError, match="cannot write into shift: it shares memory with x"):
        own.center_(x, x, True)
    assert own.center_(x, shift, True).moved is shift
    assert_all_same(framework.unwrap_all([x, shift]), [-SHIFT, 2 * SHIFT])


@pytest.mark.parametrize("name", ["torch", "paddle", "traced torch"])
def test_a_skipped_pair_with_gradients(name, own):
    caller = Traced("torch") if " " in name else by_name(name)

    # `shift` is a leaf, which autograd would not let a call write.
    def update(x, shift):
        return own.center_(x * 3, shift, False).y

    assert_all_same(caller.gradients(update, X, SHIFT), [np.full_like(X, 3), np.full_like(X, -1)])


def test_a_skipped_pair_in_a_compiled_graph(own):
    x, shift = torch.tensor(X), torch.tensor(SHIFT)
    function = TRACERS["torch"](lambda x, shift: own.center_(x, shift, False, 1), True)
    y, moved, head = function(x, shift)
    assert y is x and moved is None
    assert_all_same([x, shift, head], [X - SHIFT, SHIFT, X[:, :1] ** 2])


def test_a_size_that_decides_on_a_result_is_guarded(own):
    def function(x):
        head = own.center(x, x, False, x.shape[0] - 2).head
        return x if head is None else head

    torch.compiler.reset()
    compiled = torch.compile(function, backend="aot_eager", fullgraph=True, dynamic=True)
    for rows in (4, 2, 3):
        x = torch.arange(rows * 5.0).view(rows, 5)
        assert_same(compiled(x), function(x))


@pytest.mark.parametrize(("name", "vmap"), [("torch", torch.vmap), ("jax", jax.vmap)])
def test_vmap_keeps_absent_results(own, name, vmap):
    def function(x, shift):
        y, moved, head = own.center(x, shift, False, 1)
        assert moved is None
        return y, head

    assert_all_same(by_name(name).call(vmap(function), X, SHIFT), [X - SHIFT, X[:, :1] ** 2])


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


# The known answers of Random123: a counter, a key, and the words that they give.
PHILOX = [
    ([0] * 4, [0] * 2, [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]),
    ([2**32 - 1] * 4, [2**32 - 1] * 2, [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD]),
    (
        [0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344],
        [0xA4093822, 0x299F31D0],
        [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1],
    ),
]


def test_uniform_is_philox(on_each_device):
    """`uniform` reaches only the first of the known answers. The others prove its reference."""
    noise = on_each_device("forms").noise
    for counter, key, words in PHILOX:
        assert_same(torch.stack(references.philox(key, torch.tensor(counter))), words)
    assert_same(noise(np.arange(4), 0) * 2**24, i64(PHILOX[0][2]) >> 8)

    scattered = np.random.default_rng(0).integers(-(2**63), 2**63, 100)
    counters = np.concatenate([np.arange(-9, 70), 2**34 + np.arange(-5, 5), scattered])
    for seed in (1, -1, 0x299F31D0A4093822):
        assert_same(noise(counters, seed), references.uniform(seed, torch.tensor(counters)))


def test_batch_index_counts_in_the_broadcast_batch(caller, own):
    x, weight = np.broadcast_to(Random(0)(2, 1, 4), (2, 3, 4)).copy(), Random(1)(4)
    places = np.arange(6.0).reshape(2, 3, 1)
    assert_close(caller.call(own.numbered, x, weight), x * weight * places)
    expected = weight * places, (x * places).sum((0, 1))
    for got, want in zip(caller.gradients(own.numbered, x, weight), expected, strict=True):
        assert_close(got, want)


@pytest.mark.parametrize(("name", "vmap"), [("torch", torch.vmap), ("jax", jax.vmap)])
def test_under_vmap_each_call_has_its_own_batch(own, name, vmap):
    y = by_name(name).call(vmap(own.numbered, (0, None)), np.ones((2, 3, 1)), np.ones(1))
    assert_same(y[..., 0], [[0, 1, 2]] * 2)


@pytest.mark.parametrize("static", [jit.to_static, whole], ids=["lazy", "whole"])
def test_opsmiths_own_tracer(own, static):
    def function(x, shift, long):
        y, moved, head = own.center(x + 1, shift, False, x.shape[0])
        assert moved is None and own.maybe(x) is None
        own.center_(x, shift, False)
        # A chain of elementwise nodes runs block by block, which must not restart the count.
        dropped = ops.dropout_add(long * 2, long, 0.5, 7) + 1
        return y, head, own.convert(x / 3, bfloat16), own.convert(x, np.dtype("float32")), dropped

    def arguments():
        return X.copy(), SHIFT.copy(), np.ones(100_000, np.float32)

    traced, ours, theirs = static(function), arguments(), arguments()
    assert_all_same([*traced(*ours), *ours], [*function(*theirs), *theirs])
    assert not jit.explain(traced, *arguments()).breaks


def test_fp8_breaks_the_graph_of_opsmiths_own_tracer(own):
    def function(x):
        return own.convert(own.convert(x / 3, "float8_e5m2")) + 1

    assert_same(jit.to_static(function)(X), function(X))
    with pytest.raises(jit.TraceError, match="a graph has no dtype float8_e5m2"):
        whole(function)(X)
