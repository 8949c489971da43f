"""The benchmark's own checks, and its saved runs. The figures here are made up."""

import importlib
import json
import subprocess
import sys
from itertools import product
from math import nan
from xml.etree import ElementTree

import pytest
import torch
from support import FULL, TESTS

BENCHES = TESTS.parent / "benches"
PEERS = ["eager", "compile", "jax", "numba"]


def made_up(op, size, dtype, which_pass, ours=1e-3, **changes):
    seconds = {"opsmith": ours, "eager:plain": 8e-3, "jax:plain": 2e-3, "copy": 5e-4}
    row = {"op": op, "size": size, "dtype": dtype, "which_pass": which_pass, "traffic": 10**7}
    return row | {"seconds": seconds, "disturbed": False, "peers": PEERS, "failed": False} | changes


WHOLE = [
    made_up("silu", *key)
    for key in product(["large", "cache"], ["float32", "bfloat16"], ["forward", "backward"])
]


def save(path, rows, cpu="Abacus"):
    passes, machine = {"silu": ["forward", "backward"]}, {"CPU": cpu, "threads": "2"}
    path.write_text(json.dumps({"machine": machine, "passes": passes, "speed": rows, "tables": {}}))
    return path


def run(*args):
    command = [sys.executable, BENCHES / "run.py", *args]
    return subprocess.run(command, capture_output=True, encoding="utf-8")


@pytest.fixture
def module(monkeypatch):
    monkeypatch.syspath_prepend(BENCHES)
    return importlib.import_module


def test_saved_runs_are_merged_into_the_docs_tables_and_the_chart(tmp_path):
    slower = made_up("silu", "cache", "float32", "forward", ours=4e-3)
    files = save(tmp_path / "a.json", WHOLE), save(tmp_path / "b.json", [slower])
    done = run("--from", *files, "--chart", tmp_path / "speed.svg")
    assert done.returncode == 0, done.stderr
    lines = done.stdout.splitlines()
    assert "| `silu` | 1.00 ms | jax.jit | 2.00 | 2.00 | 0.50 | 2.00 | 50% | 50% |" in lines
    assert "| **geometric mean** | | | **2.00** | **2.00** | **0.50** | **2.00** | | |" in lines
    assert lines[-1] == "| `silu` | forward | in cache float32 | jax.jit | 0.50 | 12% |"
    at = lines.index("## Forward")
    assert "\n".join(lines[at + 2 : at + 4]) in (TESTS.parent / "docs/performance.md").read_text()
    assert ElementTree.parse(tmp_path / "speed.svg").getroot().tag.endswith("svg")
    assert "behind in 1 of 4 cases" in (tmp_path / "speed.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("change", "is_missing"),
    [
        ({"disturbed": True}, False),
        ({"failed": True}, True),
        ({"peers": ["eager"]}, True),
        ({"seconds": {}}, True),
    ],
)
def test_a_doubtful_row_is_measured_again(module, tmp_path, change, is_missing):
    path = save(tmp_path / "a.json", [WHOLE[0] | change, *WHOLE[1:]])
    module("record").Record.read(path).save(path)
    record = module("record").Record.read(path)
    key = "silu", "large", "float32", "forward"
    assert record.speed.keys() - record.settled(PEERS) == {key}
    assert record.missing() == [key] * is_missing


def test_a_partial_run_does_not_draw_the_readmes_chart(tmp_path):
    done = run("--from", save(tmp_path / "a.json", WHOLE[1:]))
    assert done.stderr == "no chart: 1 rows are missing, such as silu large float32 forward\n"


def test_files_that_do_not_belong_are_refused(tmp_path):
    one, other = save(tmp_path / "a.json", WHOLE), save(tmp_path / "b.json", [], cpu="Slide rule")
    assert "error: runs cannot be mixed if CPU differs" in run("--from", one, other).stderr
    other.write_text("[1]")
    done = run("--from", other)
    assert done.returncode == 1 and "b.json is not a whole file from --json" in done.stderr


@pytest.mark.parametrize("wrong", [0.01, -0.01, nan])
@pytest.mark.parametrize("place", [0, -1])
def test_one_wrong_element_is_found(module, wrong, place):
    agreement = module("agreement")
    want = torch.linspace(-1, 1, 2 * agreement.PIECE + 6, dtype=torch.float64).view(2, -1).T
    got = want.float()
    assert agreement.disagreement([got], [want], 1e-4) == ""
    got[place, place] += wrong
    assert "is off by" in agreement.disagreement([got], [want], 1e-4)


def test_only_a_quantized_integer_may_be_off_by_one(module):
    disagreement, want = module("agreement").disagreement, torch.tensor([3, 0, -1])
    assert disagreement([want.char() + 1], [want.char()], 1e-4) == ""
    assert "is off by 1," in disagreement([want + 1], [want], 1e-4)


@pytest.mark.skipif(not FULL, reason="imports PyTorch twice")
def test_a_resumed_run_measures_only_what_is_new(tmp_path):
    path = tmp_path / "a.json"
    flags = ["--size=tiny", "--dtype=float32", "--peer=eager", "--rounds=1", f"--json={path}"]
    assert run(*flags, "--op=silu").returncode == 0
    saved = json.loads(path.read_text())
    saved["speed"] = [row | {"disturbed": False} for row in saved["speed"]]
    path.write_text(json.dumps(saved))
    assert run(*flags, "--op", "silu", "gelu", "--resume").returncode == 0
    rows = json.loads(path.read_text())["speed"]
    assert [row for row in rows if row["op"] == "silu"] == saved["speed"] and len(rows) == 4
