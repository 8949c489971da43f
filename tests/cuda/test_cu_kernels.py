"""Hand-written CUDA kernels on the stand-in: what they are given, and what comes back."""

import numpy as np
import pytest
from support import FULL, bfloat16, counting, device_arrays, f32, f64, i64, normal, quick, stand_in
from support.compare import assert_all_same, assert_close, assert_same, widen
from support.device_arrays import asarray
from support.frameworks import by_name
from support.kernels import kernels
from support.layouts import LAYOUTS, WRITABLE, lay_out

import opsmith

ON_DEVICE = [name for name in LAYOUTS if name != "packed"]
ROW_DTYPES = quick([np.float32, bfloat16], [np.float32, np.float64, bfloat16, np.float16])

# No axes, axes that merge, and more that do not merge than a launch's parameter holds.
BATCHES = [
    ((), ()),
    ((300,), ()),
    ((3, 1), (1, 7)),
    ((2, 1, 3), (4, 1)),
    ((2, 1, 3, 1, 2, 1), (3, 1, 2, 1, 2)),
    ((3, 0, 2), (2,)),
]


def launches(device, op, *args):
    """How many kernels a call queues."""
    args = [device.wrap(arg) for arg in args]
    opsmith.synchronize()
    before = stand_in.count("launches")
    op(*args)
    opsmith.synchronize()
    return stand_in.count("launches") - before


@pytest.mark.parametrize("dtype", [np.float32, np.float64, bfloat16, np.float16])
def test_scalars_give_the_cpus_bits(device, dtype):
    x, y = normal(700, dtype), normal(700, dtype, 1)
    for args in [(x, y, 0.3), (x, 0.1), (x, y.tolist()), (x, np.arange(700)), (x, f32(y))]:
        got, want = device.call(kernels().axpy, *args), kernels().axpy(*args)
        assert (got.dtype, got.tobytes()) == (want.dtype, want.tobytes())


@pytest.mark.parametrize("layout", ON_DEVICE)
def test_any_batch_in_any_layout(device, layout):
    for first, second in BATCHES:
        x, y = lay_out([normal(first), normal(second, seed=1)], [layout])
        assert_same(device.call(kernels().axpy, x, y), kernels().axpy(x, y))
        if FULL or first != (300,):
            rows = normal((*first, 3)), normal((*second, 3), seed=1), normal(3, seed=2)
            x, w, bias = lay_out(rows, [layout])
            assert_same(device.call(kernels().scale_rows, x, w, bias), x * w + bias)


def test_what_fits_is_not_copied(device):
    x = normal((4, 6), bfloat16)
    assert launches(device, kernels().axpy, x.T, x[:, ::-1][:, 0]) == 1
    assert launches(device, kernels().scale_rows, x[::2], x[0]) == 1
    assert launches(device, kernels().scale_rows, x[:, ::2], x[0, :3]) == 2
    assert launches(device, kernels().axpy, x[:0], x[0]) == 0


def test_optional_arguments_and_attributes(device):
    x, keep = f32([1, 2, 3]), np.array([2, 0, 1], np.uint8).view(bool)
    assert_same(device.call(kernels().pick, x), [1, 2, 3])
    assert_same(device.call(kernels().pick, x, keep), [1, 0, 3])
    assert_same(device.call(kernels().pick, x, keep, 5.0, True, 'squäre"d'), [-1, -25, -9])


def test_integers_and_several_returns(device):
    results = device.call(kernels().divide, np.int32([7, 8]), 2)
    assert [it.dtype for it in results] == [np.int32, np.int32, bool]
    assert_all_same(results, [[3, 4], [1, 0], [False, True]])
    with pytest.raises(ValueError, match="divide: b holds 4294967296, which does not fit in int32"):
        device.call(kernels().divide, np.int32([7]), [2, 2**32])


def test_the_users_function_is_what_runs(device):
    assert_same(device.call(kernels().only_cuda, np.float16([1])), [32])
    assert_same(device.call(kernels().round, f64([-1.5, 1.5])), [-1, 2])
    with pytest.raises(TypeError, match="transpose: .*CUDA"):
        device.call(kernels().transpose, f32([[1]]))


def test_what_a_kernel_does_not_write_is_zero(device):
    y, z = device.call(kernels().untouched_result, normal((5, 3)))
    assert_all_same([y, z], [np.zeros((5, 3)), np.zeros(5)])


@pytest.mark.parametrize("shape", [(700,), (0, 6), (3, 0), (20, 2, 6)])
@pytest.mark.parametrize("reverse", [False, True])
def test_returns_add_up_over_the_batch(device, shape, reverse):
    x = normal(shape, np.float16)
    with stand_in.in_order(reverse):
        of_row, of_column, positives = device.call(kernels().totals, x)
    assert (of_row.dtype, of_column.dtype, positives.dtype) == (np.float32, np.float16, np.int32)
    assert_close(of_row, widen(x).sum(-1))
    assert_close(of_column, widen(x).sum(tuple(range(x.ndim - 1))))
    assert positives == (x > 0).sum()


@pytest.mark.parametrize("dtype", ROW_DTYPES)
def test_a_hand_written_backward(device, dtype):
    # Small whole numbers keep each share exact, even in half precision.
    shapes = (4, 1, 300), (3, 300), (300,), (4, 3, 300)
    *args, upstream = (
        (normal(shape, seed=seed) * 3).round().astype(dtype) for seed, shape in enumerate(shapes)
    )
    for given in (args, args[:2], [f32(args[0]), args[1]]):
        seeds = [upstream.astype(given[0].dtype)]
        got = device.gradients(kernels().scale_rows, *given, upstream=seeds)
        want = by_name("numpy").gradients(kernels().scale_rows, *given, upstream=seeds)
        assert [it.dtype for it in got] == [it.dtype for it in given]
        assert_all_same(got, want)


@pytest.mark.parametrize(("first", "second"), BATCHES)
def test_gradients_add_up_where_scalars_were_broadcast(device, first, second):
    args = normal(first, bfloat16), normal(second, seed=1)
    wanted = by_name("numpy").gradients(kernels().product, *map(widen, args))
    for arg, got, want in zip(
        args, device.gradients(kernels().product, *args), wanted, strict=True
    ):
        assert got.dtype == arg.dtype
        assert_close(got, want)


@pytest.mark.parametrize(
    ("name", "gradients"),
    [
        ("_product_grad", [[[5, 6]] * 3, [6, 9]]),
        ("_scale_rows_grad", [[[5, 6]] * 3, [6, 9], [3, 3]]),
    ],
)
def test_only_some_gradients_are_wanted(device, name, gradients):
    x, w = counting(3, 2), f32([5, 6])
    args = tuple(map(asarray, [x, *[w] * (len(gradients) - 1), np.ones_like(x)]))
    for at, want in enumerate(gradients):
        wanted = [other == at for other in range(len(gradients))]
        results, _ = kernels()._library.op(name).__self__.run(args, (False, wanted))
        assert [result is not None for result in results] == wanted
        assert_same(results[at].get(), want)


def test_a_formula_gives_a_kernel_its_gradient(device):
    assert_all_same(device.gradients(kernels().axpy, f32([1, 2]), f32([5]), 3.0), [[3, 3], [2]])


@pytest.mark.parametrize("layout", [it for it in WRITABLE if it in ON_DEVICE])
def test_an_update_in_place(device, layout):
    cache = asarray(LAYOUTS[layout](counting(3, 2)))
    assert kernels().append_(cache, asarray(f32([[8, 9]])), [1]) is cache
    assert_same(cache.get(), [[0, 1], [8, 9], [4, 5]])
    x = asarray(LAYOUTS[layout](counting(200, 3, dtype=np.float16)))
    kernels().decay_(x, [1, 2, 0.5])
    assert_same(x.get(), counting(200, 3) * [1, 2, 0.5])


def test_an_append_copies_no_cache(device):
    assert launches(device, kernels().append_, counting(900, 8), counting(1, 8), i64([7])) == 1


def test_the_plain_function_updates_a_copy(device):
    cache = asarray(counting(3, 2))
    out = kernels().append(cache, [[8, 9]], [1])
    assert_all_same([out.get(), cache.get()], [[[0, 1], [8, 9], [4, 5]], counting(3, 2)])
    rates = np.float16([[1], [3]])
    for x in (np.float16([1, 2]), np.int32([1, 2]), [1, 2]):
        assert_same(device.call(kernels().decay, x, rates), [[1, 2], [3, 6]])


def test_a_source_may_overlap_the_destination(device):
    cache = asarray(counting(3, 2))
    kernels().append_(cache, cache[:2], [1, 2])
    assert_same(cache.get(), [[0, 1], [0, 1], [2, 3]])


def test_a_shared_destination_is_updated_in_order(device):
    # No other order of these additions gives the same bits.
    values, slots = normal(600) * 10.0 ** (np.arange(600) % 9), np.arange(600) % 2
    args = f32([1, 1]), i64(5), f32(values), slots
    with stand_in.in_order(reverse=True):
        assert_all_same(device.call(kernels().accumulate, *args), kernels().accumulate(*args))


def test_side_effects_happen_on_every_call_and_in_order(device):
    with stand_in.in_order(reverse=True):
        first, second = (device.call(kernels().ticket, np.zeros(600, np.float32)) for _ in range(2))
    assert_same(np.concatenate([first, second]) - first[0], np.arange(1200))


@pytest.mark.parametrize("layout", [it for it in ON_DEVICE if it != "unaligned"])
def test_skip_transform_gives_the_callers_memory(device, layout):
    values = LAYOUTS[layout](counting(3, 4))
    x = asarray(values)
    total, of_raw, of_plain = (it.get() for it in kernels().inspect(x, x))
    assert total == (values.ravel() * np.arange(1, 13)).sum()
    assert list(of_raw) == [x._view.ctypes.data, *(stride // 4 for stride in values.strides)]
    assert list(of_plain[1:]) == [4, 1]
    assert (of_plain[0] == of_raw[0]) == values.flags.c_contiguous


def test_skip_transform_may_stay_on_the_host(device):
    x = counting(2, 3, 200)[..., ::-2]
    total = kernels().inspect(x, asarray(x)).total
    want = kernels().inspect(x, x).total
    x[...] = 0
    assert_same(total.get(), want)


def test_skip_transform_refuses_what_needs_a_copy(device):
    x = counting(2, 2)
    with pytest.raises(ValueError, match="inspect: raw is unaligned"):
        device.call(kernels().inspect, LAYOUTS["unaligned"](x), x)


def test_a_destination_can_skip_its_transform(device):
    x = asarray(LAYOUTS["sliced"](np.zeros(5000, np.float32)))
    assert kernels().stamp_(x).address.get() == x._view.ctypes.data
    assert_same(x.get(), np.arange(5000))


def test_results_are_cut_to_the_size_found(device):
    x = f32([1, 5, 2, 7])
    for threshold, places in [(0.0, [0, 1, 2, 3]), (3.0, [1, 3]), (9.0, [])]:
        assert_all_same(device.call(kernels().above, x, threshold), [x[places], places])
    upstream = [f32([2, 3]), None]
    assert_all_same(device.gradients(kernels().above, x, 3.0, upstream=upstream), [[0, 2, 0, 3]])
    assert_same(device.call(kernels().cpp_corner, counting(3, 4), 2, 3), counting(3, 4)[:2, :3])
    with pytest.raises(
        RuntimeError, match="gave y 5 elements on axis 1, but b must be from 0 to 4"
    ):
        device.call(kernels().cpp_corner, counting(3, 4), 2, 5)


def test_a_call_can_be_captured_in_a_graph(device):
    with device_arrays.using(stand_in.Stream()) as stream:
        x = asarray(counting(2, 3))
        kernels().scale_rows(x[:, ::-1], [1, 2, 3])
        with stream.capture() as replay:
            y = kernels().scale_rows(x[:, ::-1], [1, 2, 3])
        x.set(2)
        replay()
        assert_same(y.get(), [[2, 4, 6]] * 2)


@pytest.mark.parametrize(
    ("how", "kind"), [("error", RuntimeError), ("value", ValueError), ("index", IndexError)]
)
def test_a_failure_names_the_op_and_the_device_goes_on(device, how, kind):
    kernels().fragile(asarray(f32([1, -2, -3])), how)
    with pytest.raises(kind, match="fragile: it is negative"):
        opsmith.synchronize()
    assert_same(device.call(kernels().fragile, f32([1, 2]), how), [1, 2])


@pytest.mark.parametrize("slot", [3, -1, -(2**63)])
def test_an_index_out_of_range_touches_no_memory(device, slot):
    cache = asarray(counting(3, 2))
    kernels().append_(cache, asarray(f32([[8, 9]])), asarray(i64([slot])))
    with pytest.raises(IndexError, match=f"append_?: index {slot} is out of range for size 3"):
        opsmith.synchronize()
    assert_same(cache.get(), counting(3, 2))
