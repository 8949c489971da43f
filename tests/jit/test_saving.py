"""`jit.save` and `jit.load`."""

import dataclasses
import hashlib
import inspect
import json
import os
import runpy
import subprocess
import sys
from typing import NamedTuple

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from support import TESTS, bfloat16, code_blocks, library

from opsmith import _native, jit, ops
from opsmith.jit import InputSpec


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def assert_close(found, expected):
    np.testing.assert_allclose(found, expected, 1e-5, 1e-6, strict=True)


class Layer:
    def __init__(self):
        self.weight, self.gain = normal(4, 8, seed=1).T, normal(4, seed=2)

    def __call__(self, x):
        return ops.rms_norm(np.tanh(x @ self.weight), self.gain) + x.shape[0]


class Stats(NamedTuple):
    low: np.ndarray
    high: np.ndarray


@dataclasses.dataclass
class Report:
    total: np.ndarray
    label: str


@pytest.fixture
def path(tmp_path):
    return tmp_path / "graph.safetensors"


@pytest.fixture
def saved(path):
    jit.save(Layer(), path, input_spec=[InputSpec([None, 8])])
    return path


@pytest.fixture(params=[False, True], ids=["default", "full"])
def full_graph(request):
    return request.param


def test_the_examples_in_the_docs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    script = tmp_path / "example.py"
    script.write_text(*code_blocks("docs/graphs.md", "python"))
    runpy.run_path(script)
    assert capsys.readouterr().out == "(3, 4)\n"
    graph = _native.Graph(*code_blocks("docs/graphs.md", "json"))
    assert_close(graph.run(normal(3))[0], normal(3) * 2)


def test_a_declared_axis_stays_dynamic(path, full_graph):
    layer = Layer()
    jit.save(jit.to_static(layer, [InputSpec([None, 8])], full_graph=full_graph), path)
    loaded = jit.load(path)
    for rows in (0, 1, 3, 50):
        assert_close(loaded(normal(rows, 8)), layer(normal(rows, 8)))
    with pytest.raises(ValueError, match=r"x must be float32\[any, 8\], not float32\[3, 9\]"):
        loaded(normal(3, 9))
    with pytest.raises(TypeError, match="x must be float32"):
        loaded(np.ones((3, 8)))
    with pytest.raises(TypeError, match="x must be a NumPy array, not list"):
        loaded([[1.0] * 8])


def test_an_axis_that_changed_stays_dynamic(path, full_graph):
    layer = Layer()
    static = jit.to_static(layer, full_graph=full_graph)
    with pytest.raises(TypeError, match="call it first"):
        jit.save(static, path)
    for rows in (1, 2, 3):
        static(normal(rows, 8))
    jit.save(static, str(path))
    for rows in (1, 7):
        assert_close(jit.load(str(path))(normal(rows, 8)), layer(normal(rows, 8)))


def test_a_method_and_the_ways_to_give_types(path):
    class Model(Layer):
        @jit.to_static
        def forward(self, x):
            return x @ self.weight

    model, x = Model(), normal(3, 8)
    for args, kwargs in [([x], {}), ([], {"x": x}), ([[InputSpec([3, 8])]], {})]:
        jit.save(model.forward, path, *args, **kwargs)
        assert_close(jit.load(path)(x=x), x @ model.weight)


def test_weights_are_those_at_the_time_of_saving(path, full_graph):
    layer, x = Layer(), normal(2, 8)
    static = jit.to_static(layer, full_graph=full_graph)
    static(x)
    layer.gain = layer.gain * 2
    expected = layer(x)
    jit.save(static, path)
    layer.gain[:] = 0
    assert_close(jit.load(path)(x), expected)


def test_structures_come_back(path):
    def function(pair, named, report):
        x = pair[0] + pair.high * named["a"][1] + report.total
        stats = Stats(x.min(), x.max(0, keepdims=True))
        return {"stats": stats, (1, 2): [Report(x, "sum"), None, 2.5, x.shape, x.dtype]}

    x, y = normal(3), normal(3, seed=1)
    args = Stats(x, y), {"a": [x, y]}, Report(y, "in")
    jit.save(function, path, *args)
    expected, found = function(*args), jit.load(path)(*args)
    assert repr(found) == repr(expected)
    assert type(found["stats"]) is not Stats
    typed = jit.load(path, types=[Stats, Report])(*args)
    assert (type(typed["stats"]), type(typed[1, 2][0])) == (Stats, Report)
    with pytest.raises(TypeError, match="named must be a dict with 'a'"):
        jit.load(path)(args[0], {"b": [x, y]}, args[2])
    with pytest.raises(TypeError, match=r"named\['a'\] must be a list of 2"):
        jit.load(path)(args[0], {"a": [x]}, args[2])


def test_other_arguments_are_fixed(path):
    def function(layer, x, scale, *more, dtype=np.float32, shift=0.0):
        return (layer(x) * scale + shift + sum(more)).astype(dtype)

    x, layer = normal(2, 8), Layer()
    jit.save(function, path, layer, x, 2, x[0, :4], shift=1.0)
    loaded = jit.load(path)
    assert list(inspect.signature(loaded).parameters) == ["x", "scale", "more", "dtype", "shift"]
    assert_close(loaded(x, 2, x[1, :4], shift=1.0), function(layer, x, 2, x[1, :4], shift=1.0))
    with pytest.raises(ValueError, match="saved with scale = 2, not 3"):
        loaded(x, 3, x[0, :4], shift=1.0)
    with pytest.raises(TypeError, match="shift"):
        loaded(x, 2, x[0, :4])
    with pytest.raises(TypeError, match="more must be a tuple of 1"):
        loaded(x, 2, shift=1.0)


def test_a_numpy_scalar_varies_unless_the_trace_needs_its_value(path):
    def function(x, scale, count, is_negated, axis):
        y = x.sum(axis) * scale + count
        return -y if is_negated else y

    x, axis = normal(2, 8), np.int64(1)
    jit.save(function, path, x, np.float32(2), np.int32(3), np.True_, axis)
    loaded, others = jit.load(path), (np.float32(5), np.int32(-1), np.False_)
    assert_close(loaded(x, *others, axis), function(x, *others, axis))
    with pytest.raises(ValueError, match="saved with axis"):
        loaded(x, *others, np.int64(0))


def test_branches_and_loops(path):
    def function(x):
        steps = 0
        while abs(x).max() > 1:
            x = x / 2 if x.sum() > 0 else x / -3
            steps += 1
        return x, steps

    jit.save(function, path, [InputSpec([None])])
    for x in (normal(5) * 100, normal(9) * -50, normal(2) / 100):
        (found, steps), expected = jit.load(path)(x), function(x)
        assert_close(found, expected[0])
        assert steps == expected[1]


def test_sizes_that_the_trace_did_not_follow_are_refused(path):
    def function(x):
        return x * 2 if len(x) // 2 > 3 else x[0]

    jit.save(function, path, normal(10), input_spec=[InputSpec([None])])
    assert_close(jit.load(path)(normal(8)), normal(8) * 2)
    with pytest.raises(ValueError, match=r"saved only for inputs where .*x.shape\[0\]"):
        jit.load(path)(normal(7))


def test_writes_reach_arguments_and_weights(path):
    total = np.zeros(3, np.float32)

    def function(x, y):
        total[:] += y
        x.reshape(-1)[0] = total[1]
        return total * 1

    x, y = np.zeros((2, 3), np.float32), np.ones(3, np.float32)
    jit.save(function, path, x, y)
    assert not total.any() and not x.any()
    loaded = jit.load(path)
    assert [loaded(x, y)[0], loaded(x, y)[0], x[0, 0], total[0]] == [1, 2, 2, 0]
    with pytest.raises(ValueError, match="x shares memory with y"):
        loaded(x, x[0])
    with pytest.raises(ValueError, match="x must be C-contiguous"):
        loaded(np.asfortranarray(x), y)


def test_every_dtype_of_weight(path):
    dtypes = [*"?bBhiqefd", bfloat16]
    weights = [np.arange(6).reshape(2, 3).astype(it)[:, ::-1] for it in dtypes] + [np.ones((0, 2))]
    jit.save(lambda i: [it[:, i] for it in weights], path, np.array([1, 0]))
    for found, weight in zip(jit.load(path)(np.array([1, 0])), weights, strict=True):
        assert (found.dtype, found.tobytes()) == (weight.dtype, weight[:, [1, 0]].tobytes())


def test_a_loaded_graph_runs_inside_a_traced_function(saved):
    loaded, x = jit.load(saved), normal(2, 8)
    assert_close(jit.to_static(lambda x: loaded(x * 2) + 1)(x), Layer()(x * 2) + 1)


def test_what_is_not_one_graph_is_not_saved(saved):
    before, rng = saved.read_bytes(), np.random.default_rng()
    for function in (lambda x: x + rng.random(), lambda x: print(x), lambda x: (x, rng)):
        with pytest.raises(jit.TraceError):
            jit.save(jit.to_static(function), saved, normal(3))
    assert saved.read_bytes() == before


def test_other_libraries_come_from_the_caller(path):
    edges, x = library("edges"), normal(5)
    jit.save(lambda x: ops.silu(edges.double(x)), path, x)
    with pytest.raises(ImportError, match='double of the op library "edges", which was not given'):
        jit.load(path)
    for given in ([edges], edges, [edges.double]):
        assert_close(jit.load(path, libraries=given)(x), ops.silu(edges.double(x)))
    with pytest.raises(TypeError, match="libraries must hold modules of ops"):
        jit.load(path, libraries=[json])


def test_an_op_that_has_changed_is_refused(saved):
    with safe_open(saved, "np") as file:
        header = json.loads(file.metadata()["opsmith.graph"])
    header["graph"] = header["graph"].replace(ops._rms_norm.__self__.fingerprint, "older")
    weights = load_file(saved)
    parts = [header["graph"].encode(), header["metadata"].encode()]
    for name, weight in sorted(weights.items()):
        parts += [name.encode(), b"F32", np.array(weight.shape, "<u8").tobytes(), weight.tobytes()]
    hashed = b"".join(len(it).to_bytes(8, "little") + it for it in parts)
    header["sha256"] = hashlib.sha256(hashed).hexdigest()
    save_file(weights, saved, {"opsmith.graph": json.dumps(header)})
    with pytest.raises(ImportError, match="rms_norm .* has changed since the graph was made"):
        jit.load(saved)


def test_the_file_is_safetensors_and_names_no_path(saved):
    weights, layer = load_file(saved), Layer()
    assert sorted(it.tolist() for it in weights.values() if it.ndim == 1) == [layer.gain.tolist()]
    assert [it.tolist() for it in weights.values() if it.ndim == 2] == [layer.weight.tolist()]
    assert weights.keys() == jit.load(saved).weights.keys()
    with safe_open(saved, "np") as file:
        header = file.metadata()["opsmith.graph"]
    assert json.loads(header)["version"] == 1
    assert os.sep not in header and ".py" not in header


def test_saving_twice_gives_the_same_bytes(saved):
    before = saved.read_bytes()
    jit.save(Layer(), saved, input_spec=[InputSpec([None, 8])])
    assert saved.read_bytes() == before


def test_another_process_needs_none_of_the_code(saved):
    code = "import sys, numpy; from opsmith import jit; x = numpy.ones((2, 8), 'f4')\n"
    code += "print(jit.load(sys.argv[1])(x).tolist())"
    printed = subprocess.check_output([sys.executable, "-c", code, saved], cwd=TESTS.parent)
    assert_close(np.float32(json.loads(printed)), Layer()(np.ones((2, 8), np.float32)))


def test_a_truncated_or_changed_file_is_refused(saved):
    whole = saved.read_bytes()
    cut = [whole[:length] for length in range(0, len(whole), 7)]
    changed = [whole[:k] + bytes([whole[k] ^ 1]) + whole[k + 1 :] for k in range(0, len(whole), 3)]
    for damaged in [*cut, *changed, whole + b"\0"]:
        saved.write_bytes(damaged)
        with pytest.raises(ValueError, match=saved.name):
            jit.load(saved)


def test_other_files_are_refused(saved, tmp_path):
    saved.write_bytes(saved.read_bytes().replace(rb"version\":1", rb"version\":2"))
    with pytest.raises(ValueError, match="version 2 of the format, and this opsmith reads"):
        jit.load(saved)
    save_file({"x": normal(3)}, saved)
    with pytest.raises(ValueError, match="no opsmith graph"):
        jit.load(saved)
    with pytest.raises(FileNotFoundError):
        jit.load(tmp_path / "missing")
    with pytest.raises(IsADirectoryError):
        jit.load(tmp_path)


@pytest.mark.parametrize(
    "change",
    [
        {"parameters": []},
        {"parameters": 3},
        {"result": {"kind": "output", "position": 1}},
        {"result": {"kind": "import", "value": "os"}},
        {"result": {"kind": "dataclass", "name": "A", "fields": ["a=1"], "items": []}},
    ],
)
def test_a_description_that_does_not_fit_the_graph_is_refused(saved, change):
    graph, weights, metadata = _native.load_graph(saved, [ops._library])
    graph.save(saved, weights, json.dumps(json.loads(metadata) | change))
    with pytest.raises(ValueError, match="cannot be rebuilt"):
        jit.load(saved)


def test_a_failed_write_leaves_the_old_file(saved):
    resource = pytest.importorskip("resource")
    before, limits, large = (
        saved.read_bytes(),
        resource.getrlimit(resource.RLIMIT_FSIZE),
        normal(9**7),
    )
    resource.setrlimit(resource.RLIMIT_FSIZE, (large.nbytes // 2, limits[1]))
    try:
        with pytest.raises(OSError, match="cannot write"):
            jit.save(lambda i: large[i], saved, np.array([0]))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert saved.read_bytes() == before
    assert os.listdir(saved.parent) == [saved.name]
