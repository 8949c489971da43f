"""The Python module and stubs that are generated for a library."""

import inspect
import json
import math
import pickle
import shutil
import sys
from pathlib import Path

import pytest
from support import FULL
from support.processes import python

import opsmith

USER_CODE = """\
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from typing_extensions import assert_type

import awkward
from opsmith.ops import add_rms_norm, gelu, layer_norm, muladd
from opsmith.ops import quantize_groups_fp8, rotary_embedding
from torch import Tensor


def calls(array: NDArray[np.float32], tensor: Tensor) -> None:
    assert_type(layer_norm(tensor, tensor, eps=0.1), Tensor)
    assert_type(muladd(tensor, 2.0, 1), Tensor)
    assert_type(add_rms_norm(tensor, tensor, tensor).total, Tensor)
    assert_type(muladd(array, [[1, 2]], 1.0), np.ndarray[Any, np.dtype[Any]])
    assert_type(muladd([1.0], 2, 1.0), np.ndarray[Any, np.dtype[Any]])
    assert_type(awkward.float(tensor, 1.0, int=2), Tensor)
    assert_type(awkward.library(tensor)._hidden, Tensor)
    assert_type(awkward.σ(tensor).tuple, Tensor)
    assert_type(rotary_embedding(tensor, tensor, None, 8, tensor).key_out, Tensor | None)
    assert_type(quantize_groups_fp8(tensor, 8, torch.float8_e5m2).q, Tensor)
    quantize_groups_fp8(array, 8, np.dtype("float8_e5m2"))
    quantize_groups_fp8(array, 8, "float8_e5m2")
    # In strict mode, an `ignore` that hides no error is an error.
    gelu(tensor, "fast")  # type: ignore[call-overload]
    quantize_groups_fp8(tensor, 8, "int8")  # type: ignore[call-overload]
    layer_norm(tensor)  # type: ignore[call-overload]
    layer_norm(tensor, tensor, eps="small")  # type: ignore[call-overload]
    layer_norm(tensor, tensor, epsilon=0.1)  # type: ignore[call-overload]
    layer_norm(tensor, None)  # type: ignore[call-overload]
    add_rms_norm(tensor, tensor, tensor).sum()  # type: ignore[attr-defined]
"""


@pytest.fixture(scope="module")
def ops():
    return opsmith.load(Path(__file__).with_name("awkward.yaml"))


def test_only_public_ops_are_exported(ops):
    assert ops.__all__ == ["quoted", "float", "library", "σ", "LibraryResult"]
    assert not hasattr(ops, "_halve")
    assert ops.LibraryResult([3.0]).tolist() == [1.5]


def test_text_stays_text(ops):
    assert inspect.getdoc(ops.quoted) == inspect.cleandoc(
        'Ends """ in \\N{x} {{ 1 }} {% if %} "# */ \u202e \0 é 🙂\n  and \\"'
    )
    assert ops.float.__doc__ is None
    assert inspect.signature(ops.quoted).parameters["mode"].default == "{{ c }}\\"
    assert (ops.quoted([1.0]).tolist(), ops.quoted([1.0], 'a"b').tolist()) == ([-1.0], [1.0])


def test_arguments_may_hide_builtins_and_private_names(ops):
    assert ops.float.__defaults__ == (math.inf, -math.inf, None, -3, True)
    assert ops.float([0.0, 9.0], _float=5.0, int=-1).tolist() == [-1.0, 5.0]


def test_several_returns_are_a_named_tuple(ops):
    result = pickle.loads(pickle.dumps(ops.σ(1.0, type=2.0)))
    assert result._asdict() == {"tuple": 1.0, "crate": 2.0}


def test_returns_may_have_names_that_namedtuple_refuses(ops):
    result = pickle.loads(pickle.dumps(ops.library(self=0.0)))
    assert (result._hidden, result.count, result._0, result[3]) == (1, 2, 3, 4)
    assert result._fields == ("_hidden", "count", "_0", "_make")
    assert "(_hidden=" in repr(result)


def test_the_standard_ops_import_no_framework():
    code = "import opsmith.ops, sys; print({'torch', 'jax', 'paddle'} & set(sys.modules))"
    result = python("-c", code)
    assert result.stdout == "set()\n", result.stderr


@pytest.fixture
def user_files(ops, tmp_path):
    shutil.copy(Path(ops.__file__).with_suffix(".pyi"), tmp_path / "awkward.pyi")
    (tmp_path / "user.py").write_text(USER_CODE, encoding="utf-8")
    return tmp_path / "user.py", tmp_path / "awkward.pyi"


def test_stubs_give_results_the_type_of_the_arguments(user_files):
    # Reading PyTorch's types is slow, so this shares the cache of `cargo xtask lint`.
    root = Path(__file__).parents[2]
    result = python("-m", "mypy", *user_files, cwd=root)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.skipif(not FULL, reason="pyright keeps no cache of PyTorch's types")
def test_pyright_rejects_the_same_calls_as_mypy(user_files, tmp_path):
    settings = {
        "enableTypeIgnoreComments": False,
        "extraPaths": [str(Path(opsmith.__file__).parents[1])],
    }
    (tmp_path / "pyrightconfig.json").write_text(json.dumps(settings))
    # With --outputjson, the wrapper does not look for a newer release.
    options = ["--outputjson", "--pythonpath", sys.executable]
    result = python("-m", "pyright", *options, user_files[0], cwd=tmp_path)
    assert result.stdout, result.stderr
    found = json.loads(result.stdout)["generalDiagnostics"]
    errors = [each for each in found if each["severity"] == "error"]
    wrong = {at for at, line in enumerate(USER_CODE.splitlines()) if "# type: ignore" in line}
    assert {error["range"]["start"]["line"] for error in errors} == wrong, errors
