"""`opsmith.load` of hand-written kernels: what it finds, what it rebuilds, and its errors."""

import hashlib
import json
import shutil

import pytest
from support import FULL
from support.projects import opsmith, replace, write

from opsmith import SpecError, load

full_only = pytest.mark.skipif(not FULL, reason="runs many builds")


def spec(kernel, op="shift"):
    types = 'dtypes: {T: [float64]}\nargs: {x: "T[...]"}\nreturns: {y: "T[...]"}'
    return f"op: {op}\n{types}\nkernel: {{cpu: {kernel}}}\n"


def rust(term, op="shift"):
    return f"#[opsmith::custom_op]\nfn {op}(x: f64) -> f64 {{\n    x + {term}\n}}\n"


def crate(name, rest=""):
    return f'[package]\nname = "{name}"\nversion = "1.0.0"\nedition = "2024"\n{rest}'


CPP = {
    "op-defs/a.yaml": spec("csrc/shift.cc"),
    "csrc/shift.cc": """\
        #include "opsmith_ops.h"
        #include "../../far away/offset.h"
        template <typename T> T shift(T x) { return x + OFFSET * SCALE; }
        """,
    "../far away/offset.h": "#define OFFSET 1\n#ifndef SCALE\n#define SCALE 1\n#endif\n",
}


def shift(path):
    return load(path).shift(0.0).item()


def cached_shift(path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("PATH", "")
        return shift(path)


def test_a_header_anywhere_is_part_of_the_key(tmp_path, monkeypatch):
    project = write(tmp_path / "one" / "mon projet", CPP)
    assert shift(project) == 1
    copy = shutil.copytree(tmp_path / "one", tmp_path / "two") / project.name
    write(copy, {"notes.txt": "", "csrc/notes.txt": ""})
    assert cached_shift(copy, monkeypatch) == 1

    replace(project / "../far away/offset.h", "OFFSET 1", "OFFSET 2")
    assert (shift(project), cached_shift(copy, monkeypatch)) == (2, 1)
    assert load(project)._shift.__self__.fingerprint != load(copy)._shift.__self__.fingerprint
    monkeypatch.setenv("CXXFLAGS", "-DSCALE=10")
    assert shift(project) == 20


def test_a_crate_may_use_others_and_none_goes_stale(tmp_path, monkeypatch):
    files = {
        "op-defs/a.yaml": spec("rust"),
        "op-defs/b.yaml": spec("rust", op="other"),
        # Whatever this asks for, the build uses the crate that came with opsmith.
        "Cargo.toml": crate("mine", '[dependencies]\nopsmith = "99"\nhelper.path = "../helper"'),
        "src/lib.rs": rust("helper::OFFSET") + rust("1.0", op="other"),
        "../helper/Cargo.toml": crate("helper"),
        "../helper/src/lib.rs": "pub const OFFSET: f64 = 1.0;",
    }
    path = write(tmp_path / "project", files) / "op-defs/a.yaml"
    before = sorted(tmp_path.rglob("*"))
    assert shift(path) == cached_shift(path, monkeypatch) == 1
    replace(tmp_path / "helper/src/lib.rs", "1.0", "2.0")
    assert shift(path) == 2
    assert sorted(tmp_path.rglob("*")) == before


@full_only
def test_what_a_build_script_or_a_macro_reads_is_part_of_the_key(tmp_path, monkeypatch):
    files = {
        "op-defs/a.yaml": spec("rust"),
        "Cargo.toml": crate("scripted"),
        "build.rs": """\
            fn main() {
                println!("cargo::rerun-if-changed=data");
                let out = std::env::var("OUT_DIR").unwrap();
                std::fs::copy("data/units.txt", out + "/units.rs").unwrap();
            }
            """,
        "data/units.txt": "1.0",
        "tens.txt": "10.0",
        "src/lib.rs": rust(
            'include!(concat!(env!("OUT_DIR"), "/units.rs")) + include!("../tens.txt")'
            ' + option_env!("HUNDREDS").map_or(0.0, |text| text.parse::<f64>().unwrap())'
        ),
    }
    assert shift(write(tmp_path, files)) == 11
    replace(tmp_path / "data/units.txt", "1", "2")
    assert shift(tmp_path) == 12
    replace(tmp_path / "tens.txt", "1", "2")
    assert shift(tmp_path) == 22
    monkeypatch.setenv("HUNDREDS", "300")
    assert shift(tmp_path) == cached_shift(tmp_path, monkeypatch) == 322


def test_the_projects_workspace_registry_and_lock_file_apply(tmp_path):
    index = f"{tmp_path.as_uri()}/index"
    files = {
        "Cargo.toml": """\
            [workspace]
            members = ["project"]
            package.edition = "2024"
            dependencies.private = { version = "1", registry = "ours" }
            """,
        ".cargo/config.toml": f"""\
            build.rustc = "no-such-compiler"
            registries.ours.index = "{index}"
            source.ours = {{ registry = "{index}", replace-with = "vendored" }}
            source.vendored.directory = "vendor"
            """,
        "project/op-defs/a.yaml": spec("rust"),
        "project/Cargo.toml": """\
            package = { name = "member", edition.workspace = true }
            dependencies.private.workspace = true
            """,
        "project/src/lib.rs": rust("private::MINOR"),
    }
    checksum = hashlib.sha256(b"").hexdigest()
    for minor in (1, 2):
        # Cargo takes a vendored crate to be the same for ever, unless its folder differs.
        folder = f"vendor/private-{minor}"
        files[f"{folder}/Cargo.toml"] = crate("private").replace("1.0.0", f"1.{minor}.0")
        files[f"{folder}/src/lib.rs"] = f"pub const MINOR: f64 = {minor}.0;"
        files[f"{folder}/.cargo-checksum.json"] = json.dumps({"files": {}, "package": checksum})
    files["Cargo.lock"] = f"""\
        version = 4
        [[package]]
        name = "private"
        version = "1.1.0"
        source = "registry+{index}"
        checksum = "{checksum}"
        """
    assert shift(write(tmp_path, files) / "project") == 1
    if FULL:
        (tmp_path / "Cargo.lock").unlink()
        assert shift(tmp_path / "project") == 2


@pytest.mark.parametrize(
    ("kernel", "file", "text", "place"),
    [
        ("rust", "src/lib.rs", rust("nothing"), "src/lib.rs:3:9"),
        ("k.cc", "k.cc", "\ndouble shift(double x) { return nothing; }", "k.cc:2:"),
    ],
    ids=["rust", "c++"],
)
def test_a_compilers_error_is_at_the_users_path(tmp_path, capsys, kernel, file, text, place):
    write(tmp_path, {"ops.yaml": spec(kernel), file: text})
    with pytest.raises(RuntimeError, match="the kernels of ops could not be built") as caught:
        load(tmp_path / "ops.yaml")
    assert f"{tmp_path}/{place}" in str(caught.value)
    assert "cargo:" not in str(caught.value)
    assert "from scratch" not in capsys.readouterr().err


def test_a_missing_c_compiler_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.raises(RuntimeError, match="there is no `no-such-compiler`: install gcc and g"):
        load(write(tmp_path / "project", CPP))


@pytest.mark.parametrize(
    ("manifest", "message"),
    [("[package", "is not valid TOML"), ("lib = 1", "must be a table"), ("[workspace]", "a name")],
)
def test_a_wrong_manifest_is_named(tmp_path, manifest, message):
    write(tmp_path, {"a.yaml": spec("rust"), "src/lib.rs": "", "Cargo.toml": manifest})
    with pytest.raises(RuntimeError, match=f"Cargo.toml.*{message}"):
        load(tmp_path)


@pytest.mark.parametrize("kernel", ["rust", "csrc/gone.cc"])
def test_a_missing_source_is_an_error_at_its_line(tmp_path, kernel):
    write(tmp_path, {"op-defs/a.yaml": spec(kernel)})
    with pytest.raises(SpecError, match=r"a\.yaml:5:"):
        load(tmp_path)
    assert "op-defs/a.yaml:5:" in opsmith("check", ".", cwd=tmp_path).stderr
