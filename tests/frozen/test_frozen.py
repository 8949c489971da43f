"""What version 1 wrote still works: see docs/compatibility.md."""

import importlib.util
import json
import os
import re
import runpy
import shutil
import subprocess
import tarfile
from pathlib import Path

import numpy as np
import pytest
from support import FLOAT8, TESTS, f32, i64, stand_in
from support.compare import assert_all_same, assert_close, assert_same
from support.frameworks import by_name
from support.through_device import ThroughDevice
from support.tracers import TRACERS

import opsmith
from opsmith import jit, ops

V1 = Path(__file__).with_name("v1")
X = f32([[1, -7, 5, 5], [6, 0, -8, 0]])
WEIGHT = f32([5, 10, 15, 20])
NORMED = [[1, -14, 15, 20], [6, 0, -24, 0]]


@pytest.fixture(scope="module")
def built_then(tmp_path_factory):
    """The library as version 1 built it: its sources, and that release's own side of the ABI."""
    folder = shutil.copytree(V1 / "library", tmp_path_factory.mktemp("frozen") / "library")
    with tarfile.open(V1 / "crates.tar.xz") as crates:
        crates.extractall(folder, filter="data")
    settings = os.environ | {"CARGO_TARGET_DIR": "target", "CARGO_PROFILE_DEV_DEBUG": "0"}
    # Optimising would only make the test slower.
    subprocess.run(["cargo", "build"], cwd=folder, env=settings, check=True)
    package = folder / "python/frozen"
    shutil.copy(folder / "target/debug/libopsmith_library.so", package / "_ops.lib.so")
    found = importlib.util.spec_from_file_location("frozen", package / "_ops.py")
    module = importlib.util.module_from_spec(found)
    found.loader.exec_module(module)
    return module


@pytest.fixture(scope="module")
def built_now():
    return opsmith.load(V1 / "frozen.yaml")


@pytest.fixture(params=["built_then", "built_now"])
def frozen(request):
    return request.getfixturevalue(request.param)


def test_values(framework, frozen):
    assert_close(framework.call(frozen.norm, X, WEIGHT, 0.0), NORMED)
    assert_close(framework.call(frozen.norm, X, None, 75.0), X / 10)
    assert_same(framework.call(frozen.halve, X), [[0, -4, 2, 2], [3, 0, -4, 0]])
    assert_same(framework.call(frozen.decay, X), [[-6.5, 1.75, 5.875], [3, -6.5, -3.25]])
    pooled = framework.call(frozen.pool, X[0], i64([2, 0, 2, 0]), 3)
    assert_all_same(pooled, [[-2, 0, 6], [5, -np.inf, 5]])
    assert framework.call(frozen.pool, X[0], i64([2, 0, 2, 0]), 3, "none")[1] is None
    quantized = framework.call(frozen.quantize, X, 2, "float16", True)
    assert_same(quantized, [[1, -8, 8, 8], [9, 1, -7, 1]])


def test_gradients(framework, frozen):
    assert_all_same(framework.gradients(frozen.halve, X), [np.full(X.shape, 0.5)])
    grad_x, grad_weight = framework.gradients(frozen.norm, X, WEIGHT, 0.0)
    x = X.astype(float)
    assert_close(grad_x, WEIGHT / 5 - x * (x * WEIGHT).mean(1, keepdims=True) / 125)
    assert_close(grad_weight, x.sum(0) / 5)


def test_dtypes_threads_and_calls_in_place(frozen):
    x = np.tile(X, (50_000, 1))
    assert frozen.norm_(x, WEIGHT.astype(float), 0.0) is x
    assert_close(x, np.tile(NORMED, (50_000, 1)))
    q = frozen.quantize(X.astype(np.float16), 4, "float8_e4m3fn")
    assert q.dtype == FLOAT8["float8_e4m3fn"]
    assert_same(q, [[1, -8, 6, 6], [6, 0, -8, 0]])


def test_errors(frozen):
    with pytest.raises(IndexError, match=r"pool: .*\b7\b.*\b3\b"):
        frozen.pool(X[0], i64([0, 7, 0, 0]), 3)
    with pytest.raises(ValueError, match="eps >= 0"):
        frozen.norm(X, eps=-1.0)


@pytest.mark.parametrize("name", TRACERS)
def test_each_frameworks_tracer(name, built_then):
    def norm(x, weight):
        return built_then.norm(x, weight, 0.0)

    assert_close(by_name(name).call(TRACERS[name](norm, True), X, WEIGHT), NORMED)


def test_on_the_stand_in_for_cuda(built_then):
    with stand_in.in_use():
        on_device = ThroughDevice(built_then)
        assert_close(on_device.norm(X, WEIGHT, 0.0), NORMED)
        with pytest.raises(IndexError, match=r"pool: .*\b7\b.*\b3\b"):
            on_device.pool(X[0], i64([0, 7, 0, 0]), 3, "none")


def test_the_spec_keeps_its_signatures_and_fingerprints(built_then, built_now):
    def described(module):
        found = (module._library.op(name).__self__ for name in module._library.names())
        return {op.name: (op.fingerprint, calling_convention(op)) for op in found}

    assert described(built_now) == described(built_then)


def calling_convention(op):
    # A better prover may find that a call cannot fail.
    return json.loads(op.signature_json) | {"may_fail": None, "doc": None}


@pytest.mark.parametrize("x", [X, -X, np.tile(X, (9, 1))])
def test_the_saved_graph(frozen, x):
    plain = runpy.run_path(V1 / "model.py")["with_library"](frozen)
    loaded, seen = jit.load(V1 / "model.safetensors", libraries=[frozen]), i64([4])
    found, expected = loaded(x, seen), plain(x, i64([4]))
    assert found.keys() == expected.keys() and seen == 5
    for name, value in expected.items():
        assert_close(np.asarray(found[name]), value, name)


def test_what_other_saved_graphs_may_name():
    standard = json.loads((V1 / "standard.json").read_text())
    fingerprints = {name: ops._library.op(name).__self__.fingerprint for name in standard["ops"]}
    assert fingerprints == standard["ops"]
    prims = "".join(file.read_text() for file in TESTS.parent.glob("op-defs/prims/*.yaml"))
    assert set(re.findall(r"^- op: (\w+)", prims, re.M)) >= set(standard["prims"])
