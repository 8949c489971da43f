"""`opsmith.build`: wheels, sdists and editable installs."""

import base64
import csv
import hashlib
import platform
import re
import tarfile
import zipfile

import pytest
from packaging.metadata import Metadata
from support.projects import replace, write

from opsmith import build

BACKEND = """\
[build-system]
requires = ["opsmith"]
build-backend = "opsmith.build"
"""

PYPROJECT = f"""\
{BACKEND}
[project]
name = "Fancy.Ops"
version = "1.0-beta2"
description = "Des opérations"
readme = "README.md"
license = "mit"
license-files = ["LICENCES/*"]
authors = [{{name = "The project"}}]
dependencies = ["numpy>=1.24"]
optional-dependencies.torch = ["torch"]
scripts.fancy = "fancy.tools:main"

[tool.opsmith]
package = "fancy"
include = [".hidden/wanted"]
"""

SPEC = """\
op: scale
args: {x: "T[...]"}
returns: {y: "T[...]"}
formula: y = x * 2
grad_order: 0
"""

FILES = {
    "pyproject.toml": PYPROJECT,
    "README.md": "# Fancy ✓\n",
    "LICENCES/MIT.txt": "Permission",
    "op-defs/fancy.yaml": SPEC,
    "python/fancy/__init__.py": "from ._ops import *\nfrom .tools import twice\n",
    "python/fancy/tools/__init__.py": """\
        from fancy import scale
        def twice(x): return scale(scale(x))
        def main(): print(twice(1.0))
        """,
    "python/fancy/table.log": "data",
    "python/fancy/__pycache__/old.pyc": "",
    ".gitignore": "*.log\n",
    "tests/.gitignore": "/scratch/\n",
    "tests/test_it.py": "",
    **dict.fromkeys([".env", "run.log", "tests/scratch/x", "dist/old.whl", ".hidden/wanted"], ""),
    "some-environment/pyvenv.cfg": "",
}


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path / "mon projet", FILES))
    return tmp_path / "mon projet"


@pytest.fixture(scope="module")
def sdist(tmp_path_factory):
    folder = write(tmp_path_factory.mktemp("fancy"), FILES)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("PATH", "")
        return folder / "dist" / build.build_sdist("dist")


@pytest.fixture(scope="module")
def wheel(sdist, environment):
    options = ["--no-build-isolation", "--no-deps", "--no-index", "--no-cache-dir"]
    environment.pip("wheel", *options, sdist, cwd=sdist.parent)
    return next(sdist.parent.glob("fancy_ops-*.whl"))


def test_the_sdist_leaves_out_what_is_hidden_ignored_or_built(sdist):
    assert sdist.name == "fancy_ops-1.0b2.tar.gz"
    with tarfile.open(sdist) as archive:
        names = {name.removeprefix("fancy_ops-1.0b2/") for name in archive.getnames()}
    left_out = {".env", "run.log", "tests/scratch/x", "dist/old.whl"}
    left_out |= {"python/fancy/__pycache__/old.pyc", "some-environment/pyvenv.cfg"}
    assert names == FILES.keys() - left_out | {"PKG-INFO"}


def test_the_wheel_holds_the_package_its_stubs_and_a_true_record(wheel):
    tag = f"py3-none-linux_{platform.machine()}"
    assert wheel.name == f"fancy_ops-1.0b2-{tag}.whl"
    with zipfile.ZipFile(wheel) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    info = "fancy_ops-1.0b2.dist-info"
    package = "__init__.py _ops.py _ops.pyi _ops.lib.so py.typed table.log tools/__init__.py"
    about = "METADATA RECORD WHEEL entry_points.txt licenses/LICENCES/MIT.txt"
    expected = [f"fancy/{name}" for name in package.split()]
    assert files.keys() == {*expected, *(f"{info}/{name}" for name in about.split())}
    assert f"Root-Is-Purelib: false\nTag: {tag}\n" in files[f"{info}/WHEEL"].decode()

    rows = {row[0]: row[1:] for row in csv.reader(files[f"{info}/RECORD"].decode().splitlines())}
    assert rows.keys() == files.keys() and rows.pop(f"{info}/RECORD") == ["", ""]
    for name, (digest, size) in rows.items():
        recorded = base64.urlsafe_b64decode(digest.removeprefix("sha256=") + "=")
        assert (recorded, int(size)) == (hashlib.sha256(files[name]).digest(), len(files[name]))


def test_the_metadata_is_valid_and_depends_on_opsmith(wheel, sdist):
    with zipfile.ZipFile(wheel) as archive, tarfile.open(sdist) as source:
        text = archive.read("fancy_ops-1.0b2.dist-info/METADATA")
        assert text == source.extractfile("fancy_ops-1.0b2/PKG-INFO").read()
    fields = Metadata.from_email(text)
    assert (fields.summary, fields.description) == ("Des opérations", "# Fancy ✓\n")
    assert (fields.license_expression, fields.provides_extra) == ("MIT", ["torch"])
    assert [each.name for each in fields.requires_dist] == ["numpy", "opsmith", "torch"]
    assert fields.dynamic == ["requires-dist"]


def test_the_same_sources_give_the_same_archives(wheel, sdist, project):
    assert (project / "out" / build.build_wheel("out")).read_bytes() == wheel.read_bytes()
    assert (project / "out" / build.build_sdist("out")).read_bytes() == sdist.read_bytes()


def test_the_installed_wheel_runs_on_every_instruction_set(wheel, environment):
    environment.install("--force-reinstall", "--no-deps", wheel)
    code = """
        import pickle, fancy, opsmith
        for isa in ["portable", "avx2", "avx512"]:
            opsmith._native.set_max_isa(isa)
            print(fancy.twice([1.0]))
        print(pickle.loads(pickle.dumps(fancy.scale)) is fancy.scale, fancy._ops._library.name)
    """
    assert environment.prints_without_compiler(code) == ["[4.]"] * 3 + ["True fancy"]
    assert environment.run("fancy").stdout == "4.0\n"


def test_an_editable_install_is_never_stale(environment, tmp_path):
    pyproject = f'{BACKEND}[project]\nname = "edited"\nversion = "1"\n'
    project = write(tmp_path / "edited", {"pyproject.toml": pyproject, "op-defs/a.yaml": SPEC})
    environment.install("-e", project)
    # From here, the project's own folder could pass for the package.
    assert environment.prints("import edited; print(edited.scale(1.0))", tmp_path) == ["2.0"]

    replace(project / "op-defs/a.yaml", "op: scale", "op: triple")
    replace(project / "op-defs/a.yaml", "x * 2", "x * 3")
    write(project, {"edited/__init__.py": "from ._ops import *\nnine = triple(3.0)\n"})
    code = (
        "import edited, pickle; print(edited.nine, b'edited._ops' in pickle.dumps(edited.triple))"
    )
    assert environment.prints(code, project) == ["9.0 True"]
    assert "def triple" in (environment.site / "edited/_ops.pyi").read_text()

    replace(project / "op-defs/a.yaml", "x * 3", "x * z")
    assert "a.yaml:4:18" in environment.run("python", "-c", "import edited").stderr
    environment.pip("uninstall", "--yes", "edited")
    assert not list(environment.site.glob("*edited*"))


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"op-defs/fancy.yaml": SPEC.replace("2", "z")}, "--> op-defs/fancy.yaml:4:18"),
        ({"pyproject.toml": "[project"}, "pyproject.toml is not valid TOML"),
        ({"pyproject.toml": "tool = 1"}, "`tool` must be a table"),
        ({"pyproject.toml": "[[tool.opsmith]]"}, "`tool.opsmith` must be a table"),
        ({"pyproject.toml": PYPROJECT.replace("readme", "readmee")}, "'readmee'"),
        ({"pyproject.toml": PYPROJECT.replace("README", "GONE")}, "GONE.md"),
        ({"pyproject.toml": PYPROJECT + "modul = 1"}, "[tool.opsmith] has no key `modul`"),
        ({"pyproject.toml": PYPROJECT.replace('= "fancy"', '= "a b"')}, "cannot be imported"),
        (
            {"pyproject.toml": PYPROJECT.replace('version = "1.0-beta2"', 'dynamic = ["version"]')},
            "`version` cannot be dynamic",
        ),
        ({"python/fancy/_ops.py": ""}, "has the name of a generated file"),
        ({"src/fancy/more.py": ""}, "both python/fancy and src/fancy"),
    ],
)
def test_a_wrong_project_gets_a_message_and_no_wheel(project, files, message):
    write(project, files)
    with pytest.raises(SystemExit, match=re.escape(message)):
        build.build_wheel("out")
    assert not list(project.glob("out/*"))


def test_an_sdist_refuses_a_kernel_from_outside(project):
    write(project, {"op-defs/fancy.yaml": SPEC + "kernel: {cpu: ../far.cc}", "../far.cc": ""})
    with pytest.raises(SystemExit, match=r"reads .*far\.cc, but an sdist holds only"):
        build.build_sdist("out")
