"""The `opsmith` command."""

from pathlib import Path

import pytest
from support import projects
from support.processes import python

import opsmith

OP_DEFS = Path(__file__).parents[2] / "op-defs"

CUBE = """\
- op: cube
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  formula: y = x * x * x
  grad_order: 2
"""

NO_KERNELS = """\
- op: chase
  args: {x: "T[n]", parent: "I[n]"}
  returns: {y: "T[n]"}
  formula: y[t] = x[t] * 2
  kernel: {cpu: rust}
- op: nms
  args: {x: "T[n]"}
  returns: {y: "T[n]"}
  kernel: {cpu: rust}
"""


@pytest.fixture
def command(tmp_path):
    """Runs the command on a spec, with no compiler on the path."""

    def run(text, verb, *args):
        (tmp_path / "ops.yaml").write_text(text, encoding="utf-8")
        return projects.opsmith(verb, "ops.yaml", *args, cwd=tmp_path)

    return run


def test_check_accepts_a_good_spec(command):
    result = command(CUBE, "check")
    assert (result.returncode, result.stdout) == (0, "ops.yaml: 1 op, no errors\n")


def test_check_reports_every_error_at_its_place(command):
    result = command(CUBE.replace("x * x * x", "a * x * b"), "check")
    assert (result.returncode, result.stdout) == (1, "")
    assert "ops.yaml:4:16" in result.stderr and "ops.yaml:4:24" in result.stderr
    assert "\x1b" not in result.stderr


def test_check_reports_every_missing_kernel(command):
    result = command(NO_KERNELS, "check")
    assert result.returncode == 1
    assert result.stderr.count("there is no src/lib.rs") == 2
    assert "ops.yaml:5:" in result.stderr and "ops.yaml:9:" in result.stderr


def test_a_missing_file_is_one_line(tmp_path):
    result = projects.opsmith("check", "nowhere.yaml", cwd=tmp_path)
    assert result.returncode == 1
    assert result.stderr == "error: nowhere.yaml: No such file or directory\n"


def test_explain_prints_each_stage():
    lines = projects.opsmith("explain", OP_DEFS, "rms_norm").stdout.splitlines()
    titles = [line.split()[2] for line in lines if line.startswith("# == ")]
    assert titles[:2] == ["checked", "gradient"] and titles[-2:] == ["rust", "cuda"]
    assert any("pub static KERNEL" in line for line in lines)


@pytest.mark.parametrize(
    ("args", "choices"), [(["cub"], "are: cube"), (["cube", "--stage=x"], "are: checked, gradient")]
)
def test_explain_lists_the_choices_for_a_wrong_name(command, args, choices):
    result = command(CUBE, "explain", *args)
    assert result.returncode == 1
    assert choices in result.stderr


def test_a_printed_gradient_loads_and_runs(command, tmp_path):
    printed = command(CUBE, "explain", "cube", "--stage", "gradient").stdout
    (tmp_path / "gradient.yaml").write_text(printed, encoding="utf-8")
    ops = opsmith.load(tmp_path / "gradient.yaml")
    assert ops.__all__ == ["cube_grad", "cube_grad_grad"]
    assert ops.cube_grad(x=[2.0], grad_y=[10.0]).tolist() == [120.0]


def test_a_failed_write_names_no_file(tmp_path):
    (tmp_path / "ops.yaml").write_text(CUBE)
    code = (
        "import sys; from opsmith._cli import main\n"
        "sys.stdout = open('/dev/full', 'w', buffering=1); main()"
    )
    result = python("-c", code, "check", tmp_path)
    assert result.stderr.startswith("error: No space left on device\n")
