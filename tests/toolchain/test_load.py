"""`opsmith.load`: reading specs, building them, and the cache."""

import copy
import multiprocessing
import os
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support.processes import python

import opsmith

CALL = "import opsmith, sys; print(opsmith.load(sys.argv[1]).scale([1.0]).tolist())"


def spec(factor, op="scale"):
    return (
        f"op: {op}\ndoc: Étire.\nargs:\n  x: T[...]\nreturns:\n  y: T[...]\n"
        f"formula: y = x * {factor}\ngrad_order: 0\n"
    )


def write(folder, text, name="ops.yaml"):
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


@pytest.fixture(scope="module")
def doubling(tmp_path_factory):
    """A spec that is in the cache."""
    path = write(tmp_path_factory.mktemp("doubling"), spec(2))
    opsmith.load(path)
    return path


@pytest.fixture
def no_cargo(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))


def test_an_edited_file_gives_new_code_and_the_old_keeps_working(doubling, tmp_path, capsys):
    old = opsmith.load(write(tmp_path, spec(2)))
    new = opsmith.load(write(tmp_path, spec(3)))
    assert (old.scale([1.0]).tolist(), new.scale([1.0]).tolist()) == ([2.0], [3.0])
    printed = capsys.readouterr()
    assert printed.out == ""
    assert printed.err.count("opsmith: building ops") == 1


def test_a_cached_load_is_silent_and_needs_no_cargo(doubling):
    result = python("-c", CALL, doubling, PATH="")
    assert (result.stdout, result.stderr) == ("[2.0]\n", "")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-16-le", "utf-32"])
def test_encodings_and_line_endings_change_nothing(doubling, no_cargo, tmp_path, encoding):
    path = tmp_path / "mes spécifications" / "ops.yml"
    path.parent.mkdir()
    path.write_bytes(spec(2).replace("\n", "\r\n").encode(encoding))
    assert opsmith.load(str(path)) is opsmith.load(doubling)


def test_a_bad_encoding_is_reported_at_its_place(tmp_path):
    (tmp_path / "ops.yaml").write_bytes(spec(2).encode("latin-1"))
    with pytest.raises(opsmith.SpecError, match=r"0xc9 is not valid UTF-8\n --> .*ops.yaml:2:6"):
        opsmith.load(tmp_path)


def test_a_folder_is_one_library_of_its_visible_yaml_files(tmp_path, monkeypatch, capsys):
    folder = tmp_path / "mes opérations"
    (folder / "nested").mkdir(parents=True)
    write(folder, spec(2), "a.yaml")
    write(folder, spec("scale(x)", op="square"), "b.YML")
    for ignored in ("notes.txt", ".#a.yaml", "nested/c.yaml"):
        write(folder, "not a spec", ignored)
    monkeypatch.chdir(folder)
    ops = opsmith.load(".")
    assert ops.__all__ == ["scale", "square"]
    assert ops.square([3.0]).tolist() == [18.0]
    assert "built mes opérations" in capsys.readouterr().err


def test_a_name_replaces_the_stem(doubling, no_cargo, tmp_path):
    assert opsmith.load(write(tmp_path, spec(2), "other.yaml"), "ops") is opsmith.load(doubling)
    with pytest.raises(TypeError, match="name must be a str"):
        opsmith.load(doubling, name=1)


def test_a_path_without_specs_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="missing.yaml"):
        opsmith.load(tmp_path / "missing.yaml")
    with pytest.raises(FileNotFoundError, match="no .yaml or .yml file in"):
        opsmith.load(tmp_path)


def test_spec_errors_come_before_any_build(no_cargo, tmp_path, capsys):
    with pytest.raises(ValueError, match=r"ops.yaml:7:18") as caught:
        opsmith.load(write(tmp_path, spec("z")))
    assert type(pickle.loads(pickle.dumps(caught.value))) is opsmith.SpecError
    assert capsys.readouterr().err == ""


def test_missing_cargo_says_what_to_install(no_cargo, tmp_path):
    with pytest.raises(RuntimeError, match=r"`cargo`.*not on PATH.*rustup\.rs"):
        opsmith.load(write(tmp_path, spec(101)))


def test_old_cargo_says_how_to_update(no_cargo, tmp_path):
    script = "#!/bin/sh\necho 'release: 1.9.0'\necho 'host: x86_64-unknown-linux-gnu'\n"
    write(tmp_path, script, "cargo").chmod(0o755)
    with pytest.raises(RuntimeError, match=r"is 1\.9\. Run `rustup update`"):
        opsmith.load(write(tmp_path, spec(101)))


def test_an_unusable_cache_names_the_setting(doubling, monkeypatch):
    monkeypatch.setenv("OPSMITH_CACHE_DIR", str(doubling / "cache"))
    with pytest.raises(OSError, match="OPSMITH_CACHE_DIR"):
        opsmith.load(doubling)


def test_the_users_rust_settings_do_not_reach_the_build(private_cache, tmp_path):
    result = python(
        *("-c", CALL, write(tmp_path, spec(4))),
        cwd=private_cache.parent,
        RUSTFLAGS="--no-such-flag",
        RUSTC_WRAPPER="false",
        CARGO_BUILD_TARGET="no-such-target",
        CARGO_TARGET_DIR=str(tmp_path / "target"),
    )
    assert result.stdout == "[4.0]\n", result.stderr
    assert os.listdir(tmp_path) == ["ops.yaml"]


def test_concurrent_loads_build_once(tmp_path):
    path = write(tmp_path, spec(5))
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda _: python("-c", CALL, path), range(8)))
    assert [result.stdout for result in results] == ["[5.0]\n"] * 8, results
    assert sum(result.stderr.count("building") for result in results) == 1


def test_a_damaged_cache_is_rebuilt(doubling, private_cache, tmp_path):
    path = write(tmp_path, spec(6), "damaged.yaml")
    assert python("-c", CALL, path).stdout == "[6.0]\n"
    damaged = [*private_cache.glob("libraries/damaged_*/*.so"), *private_cache.rglob("*.rlib")]
    assert len(damaged) > 1
    for file in damaged:
        os.truncate(file, file.stat().st_size // 8)
    result = python("-c", CALL, path)
    assert result.stdout == "[6.0]\n", result.stderr


def test_a_lower_instruction_set_gets_its_own_build(doubling):
    if "avx2" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("this CPU has only the portable level")
    result = python("-c", CALL, doubling, OPSMITH_MAX_ISA="portable")
    assert result.stdout == "[2.0]\n", result.stderr
    assert "building" in result.stderr


def test_ops_pickle_into_a_spawned_process(doubling):
    scale = opsmith.load(doubling).scale
    assert pickle.loads(pickle.dumps(scale)) is scale
    assert copy.deepcopy(scale) is scale
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply_async(scale, ([4.0],)).get(timeout=300).tolist() == [8.0]
