"""`opsmith test` on ops that are right, and on specs that differ slightly from what was built."""

import os
import shutil

import numpy
import pytest
from support import FULL, TESTS, library
from support.processes import python

import opsmith

FEW = "cross_entropy,avg_pool1d,dtw,silu,add_rms_norm,quantize_rows,quantize_groups_fp8"


def statuses(outcome):
    return {cell for row in outcome.table.values() for cell in row.values()}


def test_the_standard_ops_pass(command, standard):
    outcome = command(*standard, *[] if FULL else ["--op", FEW])
    assert (outcome.status, statuses(outcome)) == (0, {"ok", "-"}), outcome.text
    assert outcome.table["silu"]["grad2"] == outcome.table["add_rms_norm"]["inplace"] == "ok"


def test_optional_returns_fp8_and_dtype_attributes_pass(command):
    outcome = command(TESTS / "ops/forms.yaml", *["--framework", "torch,jax,paddle"] * FULL)
    assert (outcome.status, statuses(outcome)) == (0, {"ok", "-"}), outcome.text


def test_a_cuda_kernel_is_noted_as_not_run(command, standard, tmp_path):
    spec = (standard[0] / "activations.yaml").read_text()
    with_kernel = spec.replace("- op: silu\n", "- op: silu\n  kernel: {cuda: silu.cu}\n")
    (tmp_path / "ops.yaml").write_text(with_kernel)
    skipped = "--skip=formula,sizes,layouts,inplace,grad,grad2"
    outcome = command(tmp_path, standard[1], "--op=silu,gelu", skipped)
    assert outcome.text.count("not run") == 1
    assert "note: silu (calls): its CUDA kernel was not run" in outcome.text


def test_frameworks_agree_with_numpy(command, standard):
    flags = ["--op=add_rms_norm", "--skip=formula,sizes,layouts,grad,torch.compile,to_static"]
    flags = ["--op=cross_entropy,add_rms_norm,layer_norm"] if FULL else flags
    outcome = command(*standard, *flags, "--framework", "torch,jax,paddle")
    assert outcome.status == 0, outcome.text
    traced = ["torch.compile", "to_static"] * FULL
    assert {"torch", "jax", "jax.jit", "paddle", *traced} <= {*outcome.cells("add_rms_norm", "ok")}


@pytest.mark.skipif(not FULL, reason="imports JAX twice")
def test_a_framework_that_disagrees_fails(command, standard, tmp_path, monkeypatch):
    (tmp_path / "skewed.py").write_text(
        "import numpy as np\n"
        "from opsmith.ops import *\n"
        "def silu(x, right=silu):\n"
        "    return right(x) if isinstance(x, np.ndarray) else right(x * 1.001)\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    skipped = "--skip=formula,sizes,layouts,grad,grad2,jax.jit"
    outcome = command(standard[0], "--module=skewed", "--op=silu", skipped, "--framework", "jax")
    message, script = outcome.failure("silu", "jax")
    assert "but in NumPy it is" in message
    assert "Not equal to tolerance" in python("-c", script).stderr


def test_a_small_change_to_a_formula_is_seen(command, standard, tmp_path):
    changes = {
        "gelu": ("0.044715", "0.044716", ["formula", "sizes", "grad"]),
        "dtw": ("best[n - 1, m - 1]", "best[min(n, 40) - 1, m - 1]", ["sizes"]),
        "softmax": ("e[i] / total", "e[i] / stop_gradient(total)", ["grad"]),
    }
    for file in standard[0].glob("*.yaml"):
        text = file.read_text()
        for old, new, _ in changes.values():
            text = text.replace(old, new)
        (tmp_path / file.name).write_text(text)
    outcome = command(tmp_path, standard[1], "--op", ",".join(changes))
    for op, (_, _, checks) in changes.items():
        assert checks[0] in outcome.cells(op, "FAIL"), outcome.text
        assert set(outcome.cells(op, "FAIL")) <= set(checks), outcome.text


@pytest.mark.parametrize(
    ("flag", "words"),
    [
        ("--op=sillu", "there is no op `sillu`"),
        ("--framework=tensorflow", "there is no framework `tensorflow`"),
        ("--skip=silu:gradient", "there is no check `gradient`"),
        ("--module=no_such_package", "cannot import the ops"),
        ("--module=json", "json holds no ops"),
    ],
)
def test_a_wrong_option_is_refused(command, standard, flag, words):
    with pytest.raises(LookupError, match=words):
        command(*standard, flag)


@pytest.mark.parametrize(
    ("text", "words"),
    [("def rms_nrom(): ...", "Did you mean `rms_norm`"), ("\n1 / 0", "mine.py:2: ZeroDivision")],
)
def test_a_wrong_samples_file_is_refused(command, standard, tmp_path, text, words):
    (file := tmp_path / "mine.py").write_text(text)
    with pytest.raises((LookupError, RuntimeError), match=words):
        command(*standard, "--samples", file)


def test_it_needs_only_numpy(standard, tmp_path):
    for package in (numpy.__path__[0], f"{numpy.__path__[0]}.libs", opsmith.__path__[0]):
        (tmp_path / os.path.basename(package)).symlink_to(package)
    # With -S, Python sees no installed package.
    result = python("-S", "-m", "opsmith", "test", *standard, "--op=muladd", PYTHONPATH=tmp_path)
    assert result.returncode == 0, result
    assert result.stdout.split("\n")[0].split()[-1] == "grad2"
    assert "bfloat16 was left out" in result.stdout


@pytest.mark.skipif(not FULL, reason="builds a library")
def test_ops_that_it_was_not_written_for_pass(command, tmp_path):
    for name in ("bilinear_sample", "csr_spmv", "ctc_loss", "group_norm", "l2_normalize"):
        shutil.copy(TESTS / "random" / "corpus" / f"{name}.yaml", tmp_path)
    outcome = command(tmp_path)
    assert (outcome.status, statuses(outcome)) == (0, {"ok", "-"}), outcome.text


def test_a_package_is_tested_on_its_own_ops_and_not_on_those_it_imports(
    command, tmp_path, monkeypatch
):
    shutil.copytree(library("forms").__path__[0], tmp_path / "layers/_ops")
    (tmp_path / "layers/__init__.py").write_text(
        "from opsmith.ops import silu\nfrom ._ops import *"
    )
    monkeypatch.syspath_prepend(tmp_path)
    outcome = command(TESTS / "ops/forms.yaml", "--module=layers", "--op=maybe", "--skip=sizes")
    assert (outcome.status, outcome.table["maybe"]["formula"]) == (0, "ok"), outcome.text
