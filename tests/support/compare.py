"""Compares an op's values and gradients with its reference."""

import ml_dtypes
import numpy as np

from support import FLOAT_DTYPES, as_tuple, is_float
from support.cases import Random
from support.frameworks import by_name
from support.layouts import lay_out


def check_case(framework, case, dtype, b=5, n=19, layouts=("dense",)):
    args = lay_out(case.arguments(b, n, FLOAT_DTYPES[dtype]), layouts)
    before = [x.copy() if isinstance(x, np.ndarray) else x for x in args]
    label = f"{case.name} in {dtype} at {b} by {n}"
    expected, expected_pull_back = by_name("torch").vjp(case.reference, list(map(widen, args)))

    results = as_tuple(framework.call(case.op, *args))
    for k, (got, want) in enumerate(zip(results, expected, strict=True)):
        # A reference that leaves float64 does so because its op returns a fixed dtype.
        assert got.dtype.name == (dtype if want.dtype == np.float64 else want.dtype.name)
        assert got.flags.c_contiguous
        assert_close(got, want, f"result {k} of {label}")

    if case.differentiable:
        random = Random(n, b, 1)
        upstream = lay_out([random(*y.shape).astype(y.dtype) for y in results], layouts)
        gradients = framework.gradients(case.op, *args, upstream=upstream)
        wanted = expected_pull_back(list(map(widen, upstream)))
        for k, (got, want) in enumerate(zip(gradients, wanted, strict=True)):
            assert got.dtype.name == dtype
            assert_close(got, want, f"gradient {k} of {label}")

    for x, original in zip(args, before, strict=True):
        assert np.array_equal(x, original), f"{label} changed an argument"


def widen(value):
    if not isinstance(value, np.ndarray):
        return value
    return value.astype(np.float64 if is_float(value) else value.dtype, order="C")


def assert_close(got, want, label=""):
    """Allows the compute type's error at the data's scale, and one rounding to `got`'s dtype."""
    want = np.asarray(want)
    assert got.shape == want.shape, label
    if not is_float(got):
        return assert_same(got, want, label)
    info = ml_dtypes.finfo(got.dtype)
    scale = np.abs(want[np.isfinite(want)]).max(initial=1)
    arithmetic = 1e-13 if got.dtype == np.float64 else 1e-5
    np.testing.assert_allclose(
        widen(got), want, rtol=float(info.eps) / 2, atol=arithmetic * scale, err_msg=label
    )


def assert_same(got, want, label=""):
    """The same shape and values, with NaN equal to NaN."""
    got, want = widen(np.asarray(got)), widen(np.asarray(want))
    assert got.shape == want.shape, label
    np.testing.assert_array_equal(got, want, err_msg=label)


def assert_all_same(arrays, wanted):
    for k, (got, want) in enumerate(zip(arrays, wanted, strict=True)):
        assert_same(got, want, f"array {k}")
