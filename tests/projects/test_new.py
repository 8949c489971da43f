"""`opsmith new`, and the projects that it makes."""

import os
import shutil
import subprocess

import pytest
from support import FULL, quick
from support.projects import opsmith, readme_examples, replace

from opsmith import load


@pytest.mark.parametrize("flags", quick([[]], [[], ["--rust"], ["--cpp"]]), ids=str)
def test_a_new_project_installs_and_does_what_its_readme_says(environment, tmp_path, flags):
    name = "my-ops" + "".join(flag[1:] for flag in flags)
    assert environment.run("opsmith", "new", name, *flags, cwd=tmp_path).returncode == 0
    project = tmp_path / name
    assert environment.run("opsmith", "check", "op-defs", cwd=project).returncode == 0
    before = sorted(project.rglob("*"))
    environment.install(".", cwd=project)
    assert sorted(project.rglob("*")) == before
    for code, printed in readme_examples(project):
        assert environment.prints_without_compiler(code) == printed
    if FULL:
        result = environment.run("opsmith", "test", "op-defs", cwd=project)
        assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("flag", ["--rust", "--cpp"])
def test_a_sample_kernel_is_what_runs(tmp_path, flag):
    assert opsmith("new", "sample", flag, cwd=tmp_path).returncode == 0
    project = tmp_path / "sample"
    replace(project / ("src/lib.rs" if flag == "--rust" else "csrc/sample.cc"), "+ eps", "- eps")
    assert load(project).rms_norm([1.0, 7.0], [4.0, 8.0], eps=9.0).tolist() == [1.0, 14.0]


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("2fast", "use ASCII letters"),
        ("my ops", "use ASCII letters"),
        ("opérations", "use ASCII letters"),
        ("ops_", "use ASCII letters"),
        (".", "use ASCII letters"),
        ("x" * 300, "longer than"),
        ("class", "keyword"),
        ("json", "Python has a module"),
        ("opsmith", "need the package"),
    ],
)
def test_a_bad_name_is_refused(tmp_path, name, reason):
    result = opsmith("new", name, cwd=tmp_path)
    assert result.returncode == 1
    assert "cannot name a project" in result.stderr and reason in result.stderr
    assert os.listdir(tmp_path) == []


def test_nothing_is_overwritten(tmp_path):
    (tmp_path / "taken").mkdir()
    (tmp_path / "taken/README.md").write_text("mine")
    result = opsmith("new", "taken", cwd=tmp_path)
    assert (result.returncode, "taken already exists" in result.stderr) == (1, True)
    assert [file.read_text() for file in (tmp_path / "taken").iterdir()] == ["mine"]


def test_plain_cargo_finds_opsmith_by_path_alone(tmp_path):
    def cargo(*args):
        return subprocess.run(["cargo", *args], cwd=project, capture_output=True, text=True)

    project = tmp_path / "cloned"
    opsmith("new", project, "--rust").check_returncode()
    shutil.rmtree(project / ".opsmith")
    assert ".opsmith/runtime/facade" in cargo("tree", "--offline").stderr
    opsmith("sync", cwd=project).check_returncode()
    result = cargo("check") if FULL else cargo("tree")
    assert result.returncode == 0 and "warning" not in result.stderr, result.stderr
    assert f"opsmith v0.1.0 ({project}/.opsmith/" in result.stdout + result.stderr


def test_an_editor_finds_the_headers(tmp_path):
    opsmith("new", "edited", "--cpp", cwd=tmp_path).check_returncode()
    command = ["c++", "-std=c++17", "-fsyntax-only", "-I.opsmith/include", "csrc/edited.cc"]
    subprocess.run(command, cwd=tmp_path / "edited", check=True)
