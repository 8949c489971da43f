"""Building and loading hand-written kernels that are missing, disagree or are edited."""

import subprocess

import pytest
from support import f32, f64, projects, quick
from support.compare import assert_same
from support.frameworks import by_name
from support.kernels import kernels
from support.projects import replace, write
from support.tracers import TRACERS

import opsmith
from opsmith import _native

SPEC = """\
- op: scale
  dtypes: {T: [float32]}
  args: {x: "T[...]", by: float}
  returns: {y: "T[...]"}
  kernel: {cpu: SOURCE}
"""
HEADER = '#include "opsmith_ops.h"\n'
RUST = "#[opsmith::custom_op]\nfn scale(x: f32, by: f64) -> f32 { x * by as f32 }\n"


def project(folder, source, code):
    files = {"op-defs/ops.yaml": SPEC.replace("SOURCE", source)}
    if code is not None:
        files["src/lib.rs" if source == "rust" else source] = code
    return write(folder, files)


@pytest.mark.parametrize("source", ["rust", "csrc/scale.cc"])
def test_a_missing_file_is_an_error_at_its_line(tmp_path, source):
    with pytest.raises(opsmith.SpecError, match=r"(?s)the kernel of `scale`.*ops\.yaml:5:17"):
        opsmith.load(project(tmp_path, source, None))


UNFIT = [
    ("rust", "pub fn scale() {}", r"fn scale<T: Float>\(x: T, by: f64\) -> T"),
    ("csrc/a.cc", HEADER + "float other(float x, double) { return x; }", "not declared"),
    ("csrc/a.c", HEADER + "float scale(float x) { return x; }", "incompatible"),
    ("csrc/a.cc", HEADER + "float scale(float x, int) { return x; }", r"float, ?double"),
    ("csrc/a.c", HEADER, "undeclared"),
]


@pytest.mark.parametrize(("source", "code", "hint"), quick(UNFIT[:3], UNFIT))
def test_a_missing_function_is_an_error_at_its_line(tmp_path, source, code, hint):
    with pytest.raises(RuntimeError, match=rf"(?s)ops\.yaml:5:.*{hint}"):
        opsmith.load(project(tmp_path, source, code))


def test_a_standard_function_never_runs_in_place_of_a_kernel(tmp_path):
    assert_same(kernels().round(f64([-1.5, 1.5])), [-1, 2])
    code = "#include <cmath>\ntemplate <typename T> T round(T x) { return std::floor(x + 0.5); }"
    spec = "op: round\nargs: {x: 'T[...]'}\nreturns: {y: 'T[...]'}\nkernel: {cpu: a.cc}"
    with pytest.raises(RuntimeError, match=r"ops\.yaml:4:.*round.*kernels"):
        opsmith.load(write(tmp_path, {"ops.yaml": spec, "a.cc": code}))


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ("rust", "fn scale<T: Float>(x: T, by: f64) -> T"),
        ("a.cc", "template <typename T> T scale(T x, double by)"),
        ("a.c", "const char* scale(float x, double by, float* y)"),
    ],
)
def test_explain_shows_the_function_to_write(tmp_path, source, shown):
    result = projects.opsmith("explain", project(tmp_path, source, None), "scale", "--stage=rust")
    assert result.stdout.strip() == shown, result.stderr


def test_editing_the_yaml_checks_the_function_again(tmp_path):
    assert_same(opsmith.load(project(tmp_path, "rust", RUST)).scale(f32([2]), 3.0), [6])
    replace(tmp_path / "op-defs/ops.yaml", "by: float", "by: int")
    with pytest.raises(RuntimeError, match="expected `i64`, since the op has `by: int`"):
        opsmith.load(tmp_path)


@pytest.mark.parametrize("source", quick(["scale.c"], ["scale.c", "scale.cc"]))
def test_libraries_with_the_same_names_load_together(tmp_path, source):
    functions = {
        "scale.c": "const char* scale(float x, double by, float* y) "
        "{ *y = x * by + offset(); return NULL; }",
        "scale.cc": "float scale(float x, double by) { return x * by + offset(); }",
    }

    def load(offset):
        helper = f"__attribute__((noinline)) float offset(void) {{ return {offset}; }}\n"
        folder = project(tmp_path / str(offset), source, HEADER + helper + functions[source])
        return opsmith.load(folder, name="same")

    first, second = load(10), load(20)
    assert_same([first.scale(f32(1), 2.0), second.scale(f32(1), 2.0)], [12, 22])

    def both(x):
        return first.scale(x, 2.0) * 100 + second.scale(x, 2.0)

    for name, tracer in TRACERS.items():
        assert_same(by_name(name).call(tracer(both, True), f32([1])), [1222])


def test_a_library_from_a_newer_abi_is_refused(tmp_path):
    code = (
        "static const unsigned table[16] = {99};\nconst void* opsmith_library() { return table; }"
    )
    write(tmp_path, {"newer.c": code})
    subprocess.run(
        ["cc", "-shared", "-fPIC", "newer.c", "-o", "newer.so"], cwd=tmp_path, check=True
    )
    with pytest.raises(
        ImportError, match=r"built for version 99 .* has version 1: upgrade opsmith"
    ):
        _native.Library("newer", str(tmp_path / "newer.so"))
