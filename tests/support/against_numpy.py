"""Calls a function plainly and through the tracer, and requires the same of both.

That is the results' types, dtypes, shapes and values, which arrays share memory, what the arguments
hold afterwards, and the type of any error.
"""

import itertools
import warnings
from contextlib import contextmanager

import numpy as np

from opsmith.jit._errors import Untraceable
from opsmith.jit._recorder import Recorder
from opsmith.jit._sizes import Size, hint
from opsmith.jit._tensor import Tensor

DTYPES = ("bool", "int8", "uint8", "int16", "int32", "int64", "float16", "float32", "float64")
_TOLERANCES = {"float16": 4e-3, "bfloat16": 2e-2, "float32": 2e-6, "float64": 1e-14}


def words(text):
    return text.split()


def sample(shape, dtype="float32", seed=0):
    """Small multiples of 1/4, whose sums and products are exact in any order."""
    numbers = np.random.default_rng(seed).integers(-12, 13, shape)
    kind = np.dtype(dtype).kind
    return np.asarray(
        numbers > 0 if kind == "b" else numbers if kind in "iu" else numbers / 4
    ).astype(dtype)


def edges(dtype):
    """The values at which arithmetic most often goes wrong."""
    if np.dtype(dtype).kind == "b":
        return np.array([False, True])
    if np.dtype(dtype).kind in "iu":
        limits = np.iinfo(dtype)
        return np.array([0, 1, -1, 2, 3, -7, 49, 63, 100, limits.min, limits.max]).astype(dtype)
    values = [0, -0.0, 1, -1, 0.5, -2.5, 1.5, 3, 49, 0.1, 1e-3, 1000, np.inf, -np.inf, np.nan]
    return np.array(values).astype(dtype)


def recorded(function, sizes):
    """Records on each call. `sizes` is "fixed", "dynamic", or "exact" as in the default mode."""

    def call(*args):
        with Recorder(is_exact=sizes == "exact") as recorder:
            tensors = [
                recorder.input(it, () if sizes == "fixed" else range(np.ndim(it))) for it in args
            ]
            result = function(*tensors)
            leaves = _leaves(result)
            symbolic = [it for it in leaves if type(it) in (Tensor, Size)]
            program = recorder.finish(symbolic)
        inputs = [it.example for it in recorder.inputs]
        if sizes == "exact":
            values = program.run([inputs[at] for at in program.positions])
        else:
            assert program.accepts(inputs)
            values = program.call(inputs)
        for tensor, value in zip(symbolic, values, strict=True):
            if type(tensor) is Tensor:
                assert tensor.dtype == np.asarray(value).dtype
                lengths = zip(tensor.shape, np.shape(value), strict=True)
                assert all(hint(it) in (None, length) for it, length in lengths)
        values = iter(values)
        return [next(values) if type(it) in (Tensor, Size) else it for it in leaves]

    return call


def check(function, *args, exact=False, may_refuse=False, sizes=("fixed", "dynamic")):
    """Gives whether the function could be traced."""
    for kind in sizes:
        try:
            compare(
                function,
                recorded(function, kind),
                args,
                exact,
                passes=Untraceable,
                keeps_writes=False,
            )
        except Untraceable:
            if may_refuse:
                return False
            raise
    return True


def compare(plain, traced, args, exact=False, passes=(), may_copy=False, keeps_writes=True):
    """An error of the traced call that is one of `passes` is let through.

    With `may_copy`, a result may have memory of its own where the plain one shares it. With
    `keeps_writes`, what was written before an error must have reached the arguments.
    """
    ours, theirs = copies(args), copies(args)
    with quietly():
        try:
            expected = _leaves(plain(*theirs))
        except Exception as error:
            expected = error
        try:
            found = _leaves(traced(*ours))
        except passes:
            raise
        except Exception as error:
            if not (
                isinstance(expected, Exception) and isinstance(error, _built_in(type(expected)))
            ):
                raise
            for a, b in zip(ours, theirs, strict=True) if keeps_writes else ():
                assert_same(a, b, exact, "an argument after the error")
            return
    assert not isinstance(expected, Exception), f"the plain call raises {expected!r}"
    assert len(found) == len(expected)
    found, expected = [*found, *ours], [*expected, *theirs]
    for position, (a, b) in enumerate(zip(found, expected, strict=True)):
        assert_same(a, b, exact, f"result or argument {position}")
    assert _sharing(found) <= _sharing(expected)
    assert may_copy or _sharing(found) == _sharing(expected)


def assert_same(found, expected, exact=False, label=""):
    assert type(found) is type(expected), label
    if not isinstance(expected, np.ndarray | np.generic | float):
        assert found == expected, label
        return
    if isinstance(expected, np.ndarray):
        assert found.flags.writeable == expected.flags.writeable, label
    found, expected = np.asarray(found), np.asarray(expected)
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape), label
    tolerance = 0 if exact else _TOLERANCES.get(expected.dtype.name, 0)
    if expected.dtype.kind in "fV":
        found, expected = found.astype(float), expected.astype(float)
    if tolerance:
        np.testing.assert_allclose(found, expected, tolerance, tolerance, err_msg=label)
    else:
        np.testing.assert_array_equal(found, expected, err_msg=label)


def copies(args):
    """Copies with the same strides, which share memory just as the originals do."""
    owners, made = {}, {}
    for arg in args:
        if type(arg) is np.ndarray and id(arg) not in made:
            owner = arg if arg.base is None else arg.base
            copy = owners.setdefault(id(owner), owner.copy("K"))
            offset = arg.ctypes.data - owner.ctypes.data if arg.size else 0
            view = np.ndarray(arg.shape, arg.dtype, copy.ravel("K"), offset, arg.strides)
            view.flags.writeable = arg.flags.writeable
            made[id(arg)] = view
    return [made.get(id(it), it) for it in args]


@contextmanager
def quietly():
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        yield


def _leaves(result):
    if type(result) in (list, tuple):
        return [leaf for it in result for leaf in _leaves(it)]
    return [result]


def _built_in(error_type):
    return next(it for it in error_type.__mro__ if it.__module__ == "builtins")


def _sharing(values):
    arrays = [it for it in enumerate(values) if type(it[1]) is np.ndarray]
    pairs = itertools.combinations(arrays, 2)
    return {(i, j) for (i, a), (j, b) in pairs if np.shares_memory(a, b)}
