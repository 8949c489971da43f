"""`opsmith gen`: sources that users keep."""

import os
import shutil
import subprocess

import pytest
from support import quick
from support.projects import EXAMPLES, opsmith, readme_examples, write

SPEC = """\
- op: scale
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  formula: y = x * 2
  grad_order: 0
"""


@pytest.fixture
def gen(tmp_path):
    write(tmp_path, {"kept.yaml": SPEC})
    return lambda *flags: opsmith("gen", "kept.yaml", "--out", "out", *flags, cwd=tmp_path)


def state(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}


def test_check_finds_each_kind_of_staleness_and_writes_nothing(gen, tmp_path):
    out = tmp_path / "out"
    assert gen("--check").returncode == 1 and not out.exists()
    assert gen().returncode == 0
    before = state(out)
    assert gen("--check").stdout == gen().stdout == "out: up to date\n"
    assert state(out) == before

    write(out, {"src/lib.rs": "edited"})
    (out / "python/kept/_ops.pyi").unlink()
    write(tmp_path, {"kept.yaml": SPEC.replace("scale", "double")})
    before, result = state(out), gen("--check")
    assert (result.returncode, state(out)) == (1, before)
    for name in ["src/lib.rs", "python/kept/_ops.pyi", "src/op_scale.rs", "src/op_double.rs"]:
        assert f"out/{name}\n" in result.stderr
    assert gen().returncode == gen("--check").returncode == 0
    cuda = ["op_double_cuda.cu", "op_double_cuda.rs"]
    assert sorted(os.listdir(out / "src")) == ["lib.rs", "op_double.rs", *cuda]


def test_the_users_own_files_stay(gen, tmp_path):
    own = dict.fromkeys(["notes.md", "src/op_mine.rs", "python/kept/mine.py"], "mine")
    out = write(tmp_path / "out", own)
    assert gen().returncode == gen("--name", "other").returncode == 0
    assert gen("--name", "other", "--check").returncode == 0
    assert {name: (out / name).read_text() for name in own} == own
    assert os.listdir(out / "python/kept") == ["mine.py"]


@pytest.mark.parametrize("name", ["Cargo.toml", "src/lib.rs", "src", "src/lib.rs/inner"])
def test_a_file_in_the_way_stops_everything(gen, tmp_path, name):
    before, result = state(write(tmp_path / "out", {name: "mine"})), gen()
    assert result.returncode == 1 and "did not write it" in result.stderr
    assert state(tmp_path / "out") == before


def test_a_wrong_spec_writes_nothing(gen, tmp_path):
    write(tmp_path, {"kept.yaml": SPEC.replace("2", "z")})
    assert "kept.yaml:4:20" in gen().stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("example", quick([None], [None, "nms", "paged_cache"]))
def test_plain_cargo_builds_the_sources_after_a_move(environment, tmp_path, example):
    project, package = tmp_path / "before", example or "kept"
    if example:
        shutil.copytree(EXAMPLES / example, project)
        ((code, printed),) = readme_examples(project)
    else:
        write(project, {"op-defs/kept.yaml": SPEC})
        code, printed = "import kept; print(kept.scale([1.0]))", ["[2.]"]
    opsmith("gen", project, "--out", project / "out", "--name", package).check_returncode()
    out = project.rename(tmp_path / "after") / "out"

    settings = {name: value for name, value in os.environ.items() if name != "CARGO_TARGET_DIR"}
    # Optimising would only make the test slower.
    subprocess.run(["cargo", "build"], cwd=out, env=settings, check=True)
    shutil.copy(out / "target/debug/libopsmith_library.so", out / f"python/{package}/_ops.lib.so")
    assert environment.prints(code, cwd=out / "python") == printed
    result = opsmith("gen", "../op-defs", "--out", ".", "--name", package, "--check", cwd=out)
    assert result.returncode == 0, result.stderr
