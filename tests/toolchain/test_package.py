"""The sdist, and the wheel that pip builds from it."""

import os
import sys
import sysconfig
import tarfile
import zipfile
from pathlib import Path

import pytest
from support import FULL
from support.processes import python
from support.projects import EXAMPLES, Environment, readme_examples

ROOT = Path(__file__).parents[2]
OTHER_TORCH = "torch==2.15.0"

full_only = pytest.mark.skipif(not FULL, reason="builds the package from scratch")

USE = """\
import opsmith.ops
print(opsmith.__file__)
print(opsmith.ops.muladd([1, 2, 3], [4, 5, 6], 2.0).tolist())
print(opsmith.load("one.yaml").one(1.0))
"""


@pytest.fixture(scope="module")
def sdist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sdist")
    result = python("-m", "maturin", "sdist", "--out", folder, cwd=ROOT)
    assert result.returncode == 0, result.stderr
    return next(folder.glob("*.tar.gz"))


def test_the_sdist_holds_what_a_build_reads(sdist):
    with tarfile.open(sdist) as archive:
        sizes = {member.name.partition("/")[2]: member.size for member in archive}
    for needed in [
        "Cargo.lock",
        "LICENSE-MIT",
        "codegen/compile/templates/module.py.tera",
        "generated/prims/src/lib.rs",
        "generated/src/lib.rs",
        "macros/src/lib.rs",
        "runtime/cc/src/lib.rs",
        "runtime/custom/src/lib.rs",
        "runtime/facade/src/lib.rs",
        "runtime/graph/src/lib.rs",
        "runtime/kernel/src/lib.rs",
        "runtime/python/opsmith/_packaging/files/Cargo.toml.in",
        "runtime/python/opsmith/_toolchain/profile.toml",
        "runtime/python/opsmith/jit/_saving/loaded.py",
        "runtime/python/opsmith/ops.py",
        "runtime/python/opsmith/ops.pyi",
        "runtime/rows/src/lib.rs",
    ]:
        assert sizes[needed] > 0
    assert not [name for name in sizes if name.endswith(".so")]


@pytest.fixture(scope="module")
def wheels(sdist, tmp_path_factory):
    """A folder with the wheels of opsmith and its dependencies."""
    folder = tmp_path_factory.mktemp("wheels")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    pip = ("-m", "pip", "wheel", "--no-build-isolation", "--no-cache-dir", sdist)
    result = python(*pip, cwd=folder, PATH=path)
    assert result.returncode == 0, result.stderr
    return folder


@pytest.fixture(scope="module")
def environment(wheels, tmp_path_factory):
    """It holds only opsmith and its dependencies."""
    environment = Environment(tmp_path_factory.mktemp("environment"), borrow=False)
    environment.install("--find-links", wheels, "opsmith")
    return environment


@full_only
def test_an_installed_package_works_outside_the_checkout(wheels, environment, tmp_path):
    (wheel,) = wheels.glob("opsmith-*-cp310-abi3-*.whl")
    names = {Path(name).name for name in zipfile.ZipFile(wheel).namelist()}
    assert names >= {"LICENSE-APACHE", "LICENSE-MIT", "ops.pyi", "py.typed"}

    spec = "{op: one, args: {x: 'T[...]'}, returns: {y: 'T[...]'}, formula: y = x + 1}"
    (tmp_path / "one.yaml").write_text(spec)
    expected = [str(environment.site / "opsmith/__init__.py"), "[6.0, 12.0, 20.0]", "2.0"]
    assert environment.prints(USE, cwd=tmp_path) == expected


@full_only
@pytest.mark.parametrize("flags", [[], ["--rust"], ["--cpp"]], ids=str)
def test_the_wheel_alone_makes_builds_installs_and_runs_a_project(environment, tmp_path, flags):
    project = tmp_path / ("my_ops" + "".join(flag[1:] for flag in flags))
    environment.run("opsmith", "new", project, *flags).check_returncode()
    result = environment.run("opsmith", "test", "op-defs", cwd=project)
    assert result.returncode == 0, result.stdout + result.stderr
    environment.install(".", cwd=project)
    for code, printed in readme_examples(project):
        assert environment.prints_without_compiler(code) == printed


@full_only
def test_one_wheel_serves_two_pytorch_versions_and_none(wheels, tmp_path):
    user, offline = Environment(tmp_path / "user", borrow=False), ["--no-index", "-f", wheels]
    # This build is isolated, and the environment has no opsmith yet.
    user.pip("wheel", *offline, "--no-deps", "--wheel-dir", tmp_path, EXAMPLES / "extension")
    user.pip("install", *offline, *tmp_path.glob("extension-*.whl"))
    code = "import extension; print(extension.muladd([1, 2, 3], [4, 5, 6], 2.0))"
    assert user.prints_without_compiler(code) == ["[ 6. 12. 20.]"]

    # PyTorch's own dependencies are gigabytes, so the other version borrows the installed ones.
    installed, other = Path(sysconfig.get_path("purelib")), tmp_path / "other"
    user.pip("install", "--no-deps", "--no-compile", "--target", other, OTHER_TORCH)
    (other / "nvidia").symlink_to(installed / "nvidia")
    code, printed = readme_examples(EXAMPLES / "extension")[0]
    code += "extension.muladd(x.requires_grad_(), y, 2.0).sum().backward()\n"
    code += "print(x.grad.tolist()); print(torch.__version__)"
    versions = set()
    for folders in ([installed], [other, installed]):
        (user.site / "torch.pth").write_text("\n".join(map(str, folders)))
        *lines, version = user.prints_without_compiler(code)
        assert lines == [*printed, "[4.0, 5.0, 6.0]"]
        versions.add(version)
    assert len(versions) == 2
