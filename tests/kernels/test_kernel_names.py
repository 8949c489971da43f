"""Kernels of ops whose names mean something in C++ or CUDA."""

import subprocess

from opsmith import _native

SPEC = """\
- op: std
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  kernel: {cpu: kernels.cc}
- op: opsmith
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  kernel: {cpu: kernels.cc}
- op: new
  args: {this: "T[..., n]", NULL: 'Literal["*/", "\\\\", "??/"]', errno: float | None}
  returns: {größe: "T[...]"}
  kernel: {cpu: kernels.cc}
- op: erfinv
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  kernel: {cuda: kernels.cu}
"""

KERNELS = """\
namespace kernels {
template <typename T> T std(T x) { return x; }
template <typename T> T opsmith(T x) { return x; }
}
template <typename T>
T new_(opsmith::View<const T, 1> x, std::string_view, std::optional<double>) { return x[0]; }
"""


def generated(folder):
    specs = [("ops.yaml", SPEC)]
    return dict(_native.compile_specs(specs, "names", "names.so", str(folder), ""))


def test_namespaces_keywords_and_macros_compile(tmp_path):
    _native.write_files(tmp_path / "crate", list(generated(tmp_path).items()))
    (tmp_path / "kernels.cc").write_text(KERNELS)
    (shim,) = (tmp_path / "crate/shims").iterdir()
    command = ["g++", "-std=c++17", "-fsyntax-only", "-Icrate/include", "-I.", shim]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_a_kernel_named_like_a_cuda_function_is_never_taken_for_it(tmp_path):
    assert "choose(::kernels::erfinv)" in generated(tmp_path)["src/op_erfinv_cuda.rs"]
