import sys
import weakref

import ml_dtypes
import numpy as np
import pytest


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32, np.float64])
def test_a_result_is_fresh_and_row_major(ops, dtype):
    x = np.arange(6).astype(dtype).reshape(2, 3).T[::-1]
    x.flags.writeable = False
    y = ops.product(x, x)
    assert (type(y), y.dtype, y.tolist()) == (np.ndarray, dtype, [[4, 25], [1, 16], [0, 9]])
    assert y.flags.c_contiguous and y.flags.owndata and y.flags.writeable


@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint8, np.int16, np.intc, np.longlong])
def test_integers_promote_to_the_float_beside_them(ops, dtype):
    y = ops.product(np.array([0, 1], dtype), np.array(2.5, np.float16))
    assert (y.dtype, y.tolist()) == (np.float16, [0, 2.5])


def test_a_numpy_scalar_is_an_array_with_no_axes(ops):
    y = ops.product(np.float32(3), np.float16(2))
    assert (type(y), y.dtype, y.shape, y) == (np.ndarray, np.float32, (), 6)


def test_a_field_of_a_packed_record(ops):
    records = np.array([(1, 2.0), (3, 4.0)], [("tag", "u1"), ("value", "f8")])
    assert ops.product(records["value"], records["tag"]).tolist() == [2, 12]


def test_a_large_result_is_aligned_and_can_be_resized(ops):
    x = np.full(1 << 17, 3, np.float32)
    y = ops.product(x, x)
    assert y.ctypes.data % 64 == 0
    y.resize(1 << 20, refcheck=False)
    assert (y[: len(x)] == 9).all() and not y[len(x) :].any()


def test_a_subclass_that_only_holds_data_gives_a_plain_array(ops, tmp_path):
    x = np.memmap(tmp_path / "values", np.float32, "w+", shape=2)
    x[:] = 3, 4
    y = ops.product(x, x)
    assert (type(y), y.tolist()) == (np.ndarray, [9, 16])


class Metres(np.ndarray):
    def __array_ufunc__(self, *args, **kwargs):
        return NotImplemented


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (np.ones(2, np.dtype("f4").newbyteorder()), "whose bytes are swapped"),
        (np.ma.array([1.0, 2.0], mask=[0, 1]), "is a masked array"),
        (np.ma.masked, "is a masked array"),
        (np.ones(2).view(Metres), "Metres, whose own arithmetic an op would ignore"),
        (np.ones(2, np.complex64), "is complex64, which opsmith does not support"),
        (np.ones(2, np.uint32), "is uint32, which"),
        (np.ones(2, object), "is object, which"),
        (np.ones(2, "m8[s]"), r"is timedelta64\[s\], which"),
        (np.zeros(2, "V2"), r"is \|V2, which"),
        (np.ones(2, ml_dtypes.float8_e5m2fnuz), "is float8_e5m2fnuz, which"),
        (np.str_("1"), "is <U1, which"),
    ],
)
def test_an_array_whose_memory_is_not_plain_numbers(ops, x, message):
    with pytest.raises(TypeError, match=f"^product: a .*{message}"):
        ops.product(x, 1)


def test_calls_leak_no_references(ops):
    x, wrong = np.ones(2, np.float32), np.ones(3, np.float32)

    def counts_after_a_round():
        ops.powers(x)
        with pytest.raises(ValueError):
            ops.product(x, wrong)
        return [sys.getrefcount(value) for value in (x, wrong, x.dtype)]

    counts_after_a_round()
    assert counts_after_a_round() == counts_after_a_round()
    results = [weakref.ref(result) for result in (ops.product(x, x), *ops.powers(x))]
    assert [result() for result in results] == [None] * 4


def test_no_framework_is_imported_until_it_is_used(fresh_process):
    script = """
        import sys
        loaded = lambda: print(*sorted({"numpy", "ml_dtypes", "torch"} & set(sys.modules)), ".")
        ops = load()
        loaded()
        ops.product([1], 2)
        loaded()
    """
    process = fresh_process(script)
    assert process.stdout.splitlines() == [".", "numpy ."], process.stderr
