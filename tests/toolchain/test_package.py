"""The sdist, and the wheel that pip builds from it."""

import os
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

USE = """\
import opsmith.ops
print(opsmith.__file__)
print(opsmith.ops.muladd([1, 2, 3], [4, 5, 6], 2.0).tolist())
print(opsmith.load("one.yaml").one(1.0))
"""


@pytest.fixture(scope="module")
def sdist(python, tmp_path_factory):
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
        "generated/src/lib.rs",
        "runtime/kernel/src/lib.rs",
        "runtime/python/opsmith/ops.py",
        "runtime/python/opsmith/ops.pyi",
    ]:
        assert sizes[needed] > 0
    assert not [name for name in sizes if name.endswith(".so")]


@pytest.mark.skipif(not os.environ.get("OPSMITH_FULL"), reason="builds the package from scratch")
def test_an_installed_package_works_outside_the_checkout(sdist, python, tmp_path):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    pip = ("-m", "pip", "wheel", "--no-deps", "--no-build-isolation", "--no-cache-dir", sdist)
    result = python(*pip, cwd=tmp_path, PATH=path)
    assert result.returncode == 0, result.stderr
    (wheel,) = tmp_path.glob("opsmith-*-cp310-abi3-*.whl")
    names = {Path(name).name for name in zipfile.ZipFile(wheel).namelist()}
    assert names >= {"LICENSE-APACHE", "LICENSE-MIT", "ops.pyi", "py.typed"}

    site = tmp_path / "site"
    python("-m", "pip", "install", "--no-deps", "--target", site, wheel).check_returncode()
    spec = "{op: one, args: {x: 'T[...]'}, returns: {y: 'T[...]'}, formula: y = x + 1}"
    (tmp_path / "one.yaml").write_text(spec)
    outside = {"cwd": tmp_path, "PYTHONPATH": str(site)}
    result = python("-c", USE, **outside)
    expected = [str(site / "opsmith/__init__.py"), "[6.0, 12.0, 20.0]", "2.0"]
    assert result.stdout.splitlines() == expected, result.stderr
    assert "no errors" in python(site / "bin/opsmith", "check", "one.yaml", **outside).stdout
