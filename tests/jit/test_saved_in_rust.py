"""examples/saved_graph runs what Python saved."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file
from support import TESTS, library, run_examples

from opsmith import _native, jit, ops


@pytest.fixture(scope="module")
def programs():
    """With the packages and settings of `cargo xtask build`, cargo compiles only the example."""
    command = ["cargo", "build", "--release", "--message-format=json", "--bins"]
    command += ["--package=saved-graph", "--package=opsmith-python"]
    settings = {}
    if os.environ.get("OPSMITH_HOST_ONLY") == "1":
        command.append("--features=opsmith-python/host-only")
        settings["RUSTFLAGS"] = " ".join(_native.host_rustflags())
    built = subprocess.run(
        command, cwd=TESTS.parent, env=os.environ | settings, capture_output=True, text=True
    )
    assert built.returncode == 0, built.stderr
    messages = map(json.loads, built.stdout.splitlines())
    return {it["target"]["name"]: it["executable"] for it in messages if it.get("executable")}


@pytest.fixture
def run(programs, tmp_path):
    def run(inputs, *libraries):
        save_file(inputs, tmp_path / "inputs")
        command = [programs["saved-graph"], "graph", "inputs", "outputs", *libraries]
        return subprocess.run(command, cwd=tmp_path, env={}, capture_output=True, text=True)

    return run


def test_a_model_with_a_loop_and_two_libraries(run, tmp_path):
    edges, random = library("edges"), np.random.default_rng(0)
    weight = random.standard_normal((8, 4), np.float32)

    def model(x):
        y = edges.double(x @ weight)
        while y.max() > 1:
            y = y / 2
        return ops.softmax(y), y.argmax(-1)

    jit.save(model, tmp_path / "graph", input_spec=[jit.InputSpec([None, 8])])
    x = random.standard_normal((5, 8), np.float32)
    assert 'op library "edges", which was not given' in run({"x": x}).stderr

    (binary,) = Path(edges.__file__).parent.glob("*.so")
    finished = run({"x": x}, f"edges={binary}")
    assert finished.stdout == "output.0: float32[5, 4]\noutput.1: int64[5]\n", finished.stderr
    outputs, expected = load_file(tmp_path / "outputs"), model(x)
    np.testing.assert_allclose(outputs["output.0"], expected[0], 1e-5, strict=True)
    np.testing.assert_array_equal(outputs["output.1"], expected[1], strict=True)


def test_the_manuals_program_runs_the_manuals_model(programs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_examples("docs/graphs.md")
    assert json.loads(subprocess.check_output([programs["minimal"]])) == [0.25] * 12


def test_errors_are_messages(run, tmp_path):
    graph, x = tmp_path / "graph", np.ones(3, np.float32)
    jit.save(lambda x: x + 1, graph, x)
    refusals = [run({"y": x}), run({"x": x[:2]})]
    graph.write_bytes(graph.read_bytes()[:-1])
    refusals.append(run({"x": x}))
    messages = ['lacks "x"', "x must be float32[3], not float32[2]", "truncated"]
    for refusal, message in zip(refusals, messages, strict=True):
        assert refusal.returncode == 1
        assert message in refusal.stderr
