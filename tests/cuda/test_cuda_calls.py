"""A call's device, stream, errors and capture, on the stand-in."""

import threading

import numpy as np
import pytest
from support import f32, i64, stand_in
from support.cases import Random
from support.compare import assert_close, assert_same
from support.device_arrays import Device, asarray, using
from support.stand_in import Stream

import opsmith
from opsmith import _native, ops

pytestmark = pytest.mark.usefixtures("device")

X, WEIGHT = f32(Random(0)(6, 40)), f32(Random(1)(40))
Y = ops.rms_norm(X.astype(float), WEIGHT.astype(float))
OUT_OF_RANGE = "^segment_sum: index {} is out of range for out, which has size 2 on axis 0"


@pytest.mark.parametrize("current", [None, 0, 1])
def test_it_runs_on_the_tensors_device_and_restores_the_context(current):
    with Device(1):
        x, weight = asarray(X), asarray(WEIGHT)
    if current is None:
        y = ops.rms_norm(x, weight)
        assert stand_in.current_context() is None
    else:
        with stand_in.on_device(current):
            y = ops.rms_norm(x, weight)
            assert stand_in.current_context() == stand_in.context_of(current)
    assert y.device.ordinal == 1
    assert_close(y.get(), Y)


def test_it_runs_on_the_callers_stream_and_never_waits():
    side = Stream()
    with using(side):
        waits = stand_in.count("waits")
        y, pull_back = opsmith.vjp(ops.rms_norm, asarray(X), asarray(WEIGHT))
        gradients = pull_back(y)
        assert stand_in.count("waits") == waits
    # Only the default stream is waited for here, so nothing has been written.
    assert all(np.isnan(array.get()).all() for array in (y, *gradients))
    side.wait()
    assert_close(y.get(), Y)
    expected = opsmith.vjp(ops.rms_norm, X.astype(float), WEIGHT.astype(float))[1](Y)
    for got, want in zip(gradients, expected, strict=True):
        assert_close(got.get(), want)


def test_calls_from_several_threads():
    x, weight, results = asarray(X), asarray(WEIGHT), []
    threads = [
        threading.Thread(target=lambda: results.append(ops.rms_norm(x, weight))) for _ in range(4)
    ]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    assert_close(np.stack([y.get() for y in results]), [Y] * 4)


def test_devices_do_not_mix():
    x = asarray(X)
    with Device(1), pytest.raises(TypeError, match="x is on cuda:0, but weight is on cuda:1"):
        ops.rms_norm(x, asarray(WEIGHT))
    with pytest.raises(TypeError, match="^rms_norm: x is on the CPU, but weight is on cuda:0"):
        ops.rms_norm(X, asarray(WEIGHT))


def scatter(last_id):
    return ops.segment_sum(asarray(X), asarray(i64([0, 1, 0, 1, 0, last_id])), 2)


@pytest.mark.parametrize("index", [-1, 2, 2**40])
def test_a_later_call_raises_an_index_error_once(index):
    """The stand-in would catch a stray access, and fail every later call."""
    x, residual, weight = map(asarray, (X, X, WEIGHT))
    scatter(index).get()
    with pytest.raises(IndexError, match=OUT_OF_RANGE.format(index) + ".*OPSMITH_CUDA_SYNC=1"):
        ops.add_rms_norm_(x, residual, weight)
    assert_same(x.get(), X)
    assert_close(scatter(1).get(), [X[::2].sum(0), X[1::2].sum(0)])


def test_synchronize_raises_it_too():
    ops.cross_entropy(asarray(X), asarray(i64([0, 1, 2, 3, 40, -100])))
    with pytest.raises(
        IndexError, match="40 is out of range for logits, which has size 40 on axis 1"
    ):
        opsmith.synchronize()


def test_the_debug_setting_raises_it_at_once():
    _native.set_cuda_sync(True)
    with pytest.raises(IndexError, match=OUT_OF_RANGE.format(7) + "$"):
        scatter(7)


@pytest.mark.parametrize("sync", [False, True])
def test_a_captured_graph_replays_on_new_values(sync):
    _native.set_cuda_sync(sync)
    with using(Stream()) as stream:
        x, weight = asarray(0 * X), asarray(WEIGHT)
        with stream.capture() as replay:
            y, pull_back = opsmith.vjp(ops.rms_norm, x, weight)
            _, grad_weight = pull_back(y)
            doubled = ops.muladd(y, [2.0] * 40, 0.0)
        assert np.isnan(y.get()).all()
        for sign in (1, -1):
            x.set(sign * X)
            replay()
            assert_close(doubled.get(), 2 * sign * Y)
            assert_close(grad_weight.get(), (Y * Y / WEIGHT).sum(0))


def test_an_error_waits_for_the_end_of_a_capture():
    with using(Stream()) as stream:
        x = asarray(X)
        scatter(5).get()
        with stream.capture():
            ops.silu(x)
        with pytest.raises(IndexError, match=OUT_OF_RANGE.format(5)):
            ops.silu(x)


@pytest.mark.parametrize("weight_is_in_x", [False, True])
def test_in_place(weight_is_in_x):
    x, residual = asarray(X), asarray(2 * X)
    weight = x[5] if weight_is_in_x else asarray(X[5])
    results = ops.add_rms_norm_(x, residual, weight)
    assert results.y is x and results.total is residual
    expected = ops.add_rms_norm(X.astype(float), 2 * X, X[5])
    assert_close(x.get(), expected.y)
    assert_close(residual.get(), expected.total)


def test_refused_destinations():
    x, weight, frozen = asarray(X), asarray(WEIGHT), X.copy()
    frozen.flags.writeable = False
    with pytest.raises(ValueError, match="cannot write into residual: it shares memory with x"):
        ops.add_rms_norm_(x[1:], x[:-1], weight)
    with pytest.raises(ValueError, match="cannot write into residual: it is read-only"):
        ops.add_rms_norm_(x, asarray(frozen), weight)
    assert_same(x.get(), X)
