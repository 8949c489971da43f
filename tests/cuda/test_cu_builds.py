"""Hand-written CUDA kernels with the real NVRTC, and in users' projects and wheels."""

import re
import zipfile

import pytest
from support import FULL, f32, projects, stand_in
from support.compare import assert_same
from support.kernels import kernels
from support.projects import EXAMPLES, replace, write

import opsmith
from opsmith import _native, build

SPEC = """\
- op: shift
  dtypes: {T: [float32]}
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  kernel: {cuda: csrc/shift.cu}
"""
PYPROJECT = """\
[project]
name = "carried"
version = "1"

[tool.opsmith]
cuda-architectures = [80]
"""
FILES = {
    "pyproject.toml": PYPROJECT,
    "op-defs/ops.yaml": SPEC,
    "csrc/shift.cu": """\
        #include "../far away/offset.cuh"
        template <typename T> __device__ T shift(T x) { return x + OFFSET; }
        """,
    "far away/offset.cuh": "\ufeff#pragma once\r\n#define OFFSET 1\r\n",
}


def own_programs(library, name):
    programs = _native.cuda_programs(library.op(name).__self__)
    return [program for program in programs if program[0].startswith("opsmith_kernel_")]


def test_nvrtc_compiles_every_form_of_kernel():
    library, compiled = kernels()._library, 0
    for name in library.names():
        programs = own_programs(library, name)
        # The first instance has the half types, where there are any.
        for program in programs if FULL else programs[:1]:
            for architecture in [80, 90] if FULL else [80]:
                log = _native.cuda_compile(*program, architecture)
                # A kernel that is called through a pointer would show as a function of its own.
                assert not re.search(rf"properties for _Z\w*?\d{name}[IE]", log), log
                compiled += 1
    assert compiled >= 20


def test_a_missing_file_is_an_error_at_its_line(tmp_path):
    with pytest.raises(opsmith.SpecError, match=r"(?s)no file csrc/shift\.cu.*ops\.yaml:5:18"):
        opsmith.load(write(tmp_path, {"op-defs/ops.yaml": SPEC}))


def test_nvrtcs_errors_are_at_the_users_lines(tmp_path):
    wrong = {
        "missing": (r"ops\.yaml\(5\).*missing", ""),
        "mistyped": (r"ops\.yaml\(10\)", "__device__ float mistyped(double x) { return x; }"),
        "teamed": (
            "takes no Block",
            "__device__ float teamed(opsmith::Block, float) { return 0; }",
        ),
        "broken": (
            r"csrc/broken\.cu\(5\).*nothing",
            '#if 0\n#include "missing.cu"\n#endif\n\n__device__ float broken(float) { nothing; }',
        ),
    }
    files = {f"csrc/{name}.cu": code + "\n\n" for name, (_, code) in wrong.items()}
    files["op-defs/ops.yaml"] = "".join(SPEC.replace("shift", name) for name in wrong)
    library = opsmith.load(write(tmp_path, files))._library
    for name, (message, _) in wrong.items():
        with pytest.raises(RuntimeError, match=message):
            _native.cuda_compile(*own_programs(library, name)[0], 80)


def test_an_edit_to_a_header_reaches_the_device(device, tmp_path):
    assert_same(device.call(opsmith.load(write(tmp_path, FILES)).shift, f32([1])), [2])
    replace(tmp_path / "far away/offset.cuh", "OFFSET 1", "OFFSET 2")
    assert_same(device.call(opsmith.load(tmp_path).shift, f32([1])), [3])


def test_explain_shows_the_function_to_write(tmp_path):
    result = projects.opsmith("explain", write(tmp_path, FILES), "shift", "--stage=cuda")
    assert result.stdout.strip() == "template <typename T> __device__ T shift(T x)", result.stderr


def test_the_examples_kernel(device):
    ops = opsmith.load(EXAMPLES / "extension")
    assert_same(device.call(ops.muladd, f32([1, 2, 3]), f32([4, 5, 6]), 2.0), [6, 12, 20])
    _native.set_cuda_tools(None, None)
    programs = own_programs(ops._library, "muladd")
    assert len(programs) == 2
    for program in programs:
        assert " 0 bytes stack frame, 0 bytes spill" in _native.cuda_compile(*program, 90)


def unpacked_wheel(project, monkeypatch):
    monkeypatch.chdir(project)
    with zipfile.ZipFile(project / "dist" / build.build_wheel("dist")) as archive:
        archive.extractall(project / "site")
    return project / "site"


def test_a_wheel_carries_cubins_for_its_architectures(tmp_path, monkeypatch):
    write(tmp_path, FILES | {"pyproject.toml": PYPROJECT.replace("[80]", "[90, 80, 90]")})
    cubins = sorted((unpacked_wheel(tmp_path, monkeypatch) / "carried/cubins").iterdir())
    # The kernel, and the two that copy and upload.
    assert [file.name.split(".")[1] for file in cubins] == ["sm_80", "sm_90"] * 3
    assert all(file.read_bytes().startswith(b"\x7fELF") for file in cubins)


def test_carried_cubins_need_no_nvrtc(device, tmp_path, monkeypatch):
    """The stand-in compiles them, since it cannot run a real one."""
    formula = (
        "op: scale\ndtypes: {T: [float32]}\nargs: {x: 'T[..., n]'}\nreturns: {y: 'T[..., n]'}\n"
        "formula: y[i] = x[i] * 3\n"
    )
    write(tmp_path, FILES | {"op-defs/more.yaml": formula})
    monkeypatch.syspath_prepend(unpacked_wheel(tmp_path, monkeypatch))
    import carried

    _native.set_cuda_tools(tmp_path / "no-nvrtc", tmp_path / "no-cache")
    compiles, x = stand_in.count("compiles"), f32([[1, 2], [3, 4]])
    assert_same(device.call(carried.shift, x.T), x.T + 1)
    assert_same(device.call(carried.scale, x), x * 3)
    assert_same(device.call(carried.scale, x.T), x.T * 3)
    assert_same(device.gradients(carried.scale, x)[0], [[3, 3], [3, 3]])
    assert stand_in.count("compiles") == compiles


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ('["sm_80"]', "must be a list of numbers"),
        ("80", "must be a list of numbers"),
        ("[8.0]", "must be a list of numbers"),
        ("[80, 990]", "does not know sm_990"),
    ],
)
def test_a_wrong_architecture_is_refused_before_the_build(tmp_path, monkeypatch, value, message):
    write(tmp_path, FILES | {"pyproject.toml": PYPROJECT.replace("[80]", value)})
    monkeypatch.setenv("PATH", "")
    with pytest.raises(SystemExit, match=message):
        unpacked_wheel(tmp_path, monkeypatch)
