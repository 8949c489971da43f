"""The cache under stress: damage, interrupted builds, other users, and `opsmith cache clean`."""

import os
import pickle
import platform
import shlex
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from support import quick
from support.processes import environment, python
from support.projects import write

import opsmith
from opsmith import _native

SPEC = (
    "op: scale\ndoc: Étire.\nargs:\n  x: T[...]\nreturns:\n  y: T[...]\n"
    "formula: y = x * %d\ngrad_order: 0\n"
)
LOAD = "import opsmith, sys; print(opsmith.load(sys.argv[1]).__all__)"
LOADED = "['scale']\n"
CLEAN = ("-m", "opsmith", "cache", "clean")
KEY = "0123456789abcdef01234567"

# Its build hands over a library that the real cargo made. A child process stands for rustc, and
# runs for as long as the file `hold` exists.
CARGO = """#!/bin/sh
cd %s
case $1 in
--version) printf 'release: 1.999.0\\nhost: any\\n' ;;
metadata) echo '{"packages": [], "resolve": {"root": "ops"}}' ;;
build)
    sh -c 'echo $$ > starting; mv starting rustc; while [ -e hold ]; do sleep 0.02; done'
    cp %s built.so
    echo '{"package_id": "ops", "filenames": ["'$PWD'/built.so"]}' ;;
esac
"""


@pytest.fixture(scope="module")
def spec(tmp_path_factory):
    """A spec that is in the cache that these tests share."""
    path = tmp_path_factory.mktemp("doubling") / "ops.yaml"
    path.write_text(SPEC % 2, encoding="utf-8")
    opsmith.load(path)
    return path


@pytest.fixture
def cache(spec, tmp_path, monkeypatch):
    """The folder for an empty cache, whose builds of `spec` take no time."""
    binary = Path(opsmith.load(spec).__file__).with_name("_ops.lib.so")
    kept = tmp_path / "kept.so"
    kept.write_bytes(binary.read_bytes())
    (tmp_path / "cargo").write_text(CARGO % (shlex.quote(str(tmp_path)), kept.name))
    (tmp_path / "cargo").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("OPSMITH_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def start():
    """Starts a new interpreter, and does not wait for it."""

    def run(*args):
        process = subprocess.Popen(
            [sys.executable, *map(str, args)],
            env=environment(),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
        )
        started.enter_context(process)
        started.callback(process.kill)
        return process

    with ExitStack() as started:
        yield run


@pytest.fixture
def building(cache, spec, start, tmp_path):
    """A load in mid-build, the id of its compiler's process, and a function that lets it finish."""
    hold, rustc = tmp_path / "hold", tmp_path / "rustc"
    hold.touch()
    # A shell starts its background jobs with Ctrl-C ignored.
    heed = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
    load = start("-c", heed + LOAD, spec)
    wait_until(rustc.exists)
    yield load, int(rustc.read_text()), hold.unlink
    hold.unlink(missing_ok=True)


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def has_ended(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().split()[2] == "Z"
    except OSError:
        return True


def mode(path):
    return path.stat().st_mode & 0o7777


def tree(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*")}


def test_ctrl_c_ends_the_compilers_and_the_next_load_works(building, spec):
    load, rustc, finish = building
    load.send_signal(signal.SIGINT)
    assert load.communicate(timeout=300)[1].endswith("KeyboardInterrupt\n")
    wait_until(lambda: has_ended(rustc))
    finish()
    assert python("-c", LOAD, spec).stdout == LOADED


@pytest.mark.parametrize("then", ["load", "clean"])
def test_what_follows_a_killed_build_waits_for_its_compilers(building, spec, start, then):
    load, _, finish = building
    load.kill()
    load.wait()
    process = start("-c", LOAD, spec) if then == "load" else start(*CLEAN)
    assert process.stderr.readline() == "opsmith: waiting for another build\n"
    finish()
    assert process.wait(timeout=300) == 0, process.stderr.read()


@pytest.mark.parametrize("limit", quick([100_000], [0, 2_000, 100_000]))
def test_a_full_disk_is_a_clear_error_and_leaves_no_damage(spec, tmp_path, limit):
    path = tmp_path / "full.yaml"
    path.write_text(SPEC % limit, encoding="utf-8")
    script = f"""
import opsmith, resource, sys
usual = resource.getrlimit(resource.RLIMIT_FSIZE)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, usual[1]))
try:
    opsmith.load(sys.argv[1])
except OSError as error:
    print(error)
resource.setrlimit(resource.RLIMIT_FSIZE, usual)
print(opsmith.load(sys.argv[1]).scale(1.0))
"""
    result = python("-c", script, path)
    assert "free some space, run `opsmith cache clean`" in result.stdout, result.stderr
    assert result.stdout.endswith(f"\n{limit}.0\n"), result.stderr


@pytest.mark.parametrize("name", quick(["__init__.py"], ["__init__.py", "_ops.lib.so", "checksum"]))
def test_a_truncated_file_is_built_again(cache, spec, name):
    python("-c", LOAD, spec)
    (file,) = cache.glob(f"libraries/*/{name}")
    os.truncate(file, file.stat().st_size // 2)
    result = python("-c", LOAD, spec)
    assert result.stdout == LOADED and "building" in result.stderr, result.stderr


def test_truncated_bytecode_is_ignored(cache, spec):
    python("-c", LOAD, spec, PYTHONDONTWRITEBYTECODE="", PYTHONPYCACHEPREFIX="")
    (file,) = cache.glob("libraries/*/__pycache__/*")
    os.truncate(file, file.stat().st_size // 2)
    assert python("-c", LOAD, spec, PYTHONPYCACHEPREFIX="").stdout == LOADED


def test_a_pickle_does_not_load_a_truncated_library(cache, spec):
    pickled = pickle.dumps(opsmith.load(spec).scale)
    (file,) = cache.glob("libraries/*/*.so")
    os.truncate(file, 5000)
    result = python("-c", f"import pickle; pickle.loads({pickled!r})")
    assert "is missing or damaged: call opsmith.load" in result.stderr


@pytest.mark.parametrize(
    ("owner", "name", "value"),
    [
        (_native, "__version__", "99.0"),
        (_native, "TOOLCHAIN_HASH", "another"),
        (_native, "host_rustflags", lambda: ["-Ctarget-feature=+another"]),
        (platform, "machine", lambda: "another"),
    ],
)
def test_another_opsmith_or_cpu_gets_no_old_library(spec, monkeypatch, owner, name, value):
    monkeypatch.setenv("PATH", "")
    opsmith.load(spec)
    monkeypatch.setattr(owner, name, value)
    with pytest.raises(RuntimeError, match="builds ops with `cargo`"):
        opsmith.load(spec)


@pytest.mark.parametrize("is_shared", [False, True])
def test_what_opsmith_makes_is_private_under_any_umask(cache, spec, is_shared):
    if is_shared:
        (cache / "build").mkdir(parents=True)
        cache.chmod(0o1777)
        (cache / "build").chmod(0o775)
    assert python("-c", f"import os; os.umask(0); {LOAD}", spec).stdout == LOADED
    assert [mode(cache), mode(cache / "build")] == ([0o1777, 0o775] if is_shared else [0o700] * 2)
    assert [mode(path) for path in (cache / "libraries", *cache.glob("*/*"))] == [0o700] * 3


def test_the_usual_folder_becomes_private(cache, spec, monkeypatch):
    (cache / "opsmith").mkdir(0o755, parents=True)
    monkeypatch.delenv("OPSMITH_CACHE_DIR")
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache))
    opsmith.load(spec)
    assert mode(cache / "opsmith") == 0o700


def test_an_entry_that_others_could_change_is_built_again(cache, spec, capsys):
    opsmith.load(spec)
    (entry,) = cache.glob("libraries/*")
    entry.chmod(0o777)
    opsmith.load(spec)
    assert capsys.readouterr().err.count("building") == 2
    assert mode(entry) == 0o700


def test_another_users_cache_is_neither_loaded_nor_cleaned(cache, spec, monkeypatch):
    from opsmith._cache.clean import clean

    opsmith.load(spec)
    if os.geteuid() == 0:
        for path in (*cache.glob("*/"), *cache.glob("*/*")):
            os.chown(path, 54321, -1)
    else:
        monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    with pytest.raises(PermissionError, match="Another user owns it .*OPSMITH_CACHE_DIR"):
        opsmith.load(spec)
    before = tree(cache) - {"opsmith.lock"}
    assert (clean(), tree(cache)) == (0, before)


def test_clean_removes_all_of_opsmiths_and_nothing_else(cache, spec, tmp_path):
    # Some of these have a name of opsmith's own kind.
    theirs = ["notes", "build/app.o", f"build/{KEY}/target/a", f"inputs/{KEY}/{KEY}", "cubins/a"]
    write(cache, dict.fromkeys([*theirs, f"libraries/a_{KEY}/__init__.py"], "mine"))
    write(tmp_path, {"project/lock": "", "project/target/a": "mine"})
    (cache / "build" / KEY[::-1]).symlink_to(tmp_path / "project")
    before = tree(cache)

    opsmith.load(spec)
    (crate,) = cache.glob("build/*/library")
    (crate / "project").symlink_to(tmp_path / "project")
    ours = [f"paddle/{KEY}/lock", f"paddle/{KEY}/0123abcd.so", f"inputs/{KEY[::-1]}/{KEY}"]
    write(cache, dict.fromkeys([*ours, f"cubins/{KEY}89abcdef.sm_80.cuda13.cubin"], "[[], []]"))

    result = python(*CLEAN)
    assert result.stdout.startswith(f"{cache}: removed "), result.stderr
    assert tree(cache) == before
    assert tree(tmp_path / "project") == {"lock", "target", "target/a"}


def test_clean_makes_no_cache(cache):
    assert python(*CLEAN).stdout == f"{cache}: removed 0.0 MB\n"
    assert python("-m", "opsmith", "cache", "dir").stdout == f"{cache}\n"
    assert not cache.exists()


def test_clean_waits_for_a_build_and_its_load(building, cache, spec, start):
    load, _, finish = building
    clean = start(*CLEAN)
    assert clean.stderr.readline() == "opsmith: waiting for builds and loads to finish\n"
    finish()
    assert load.communicate(timeout=300)[0] == LOADED
    assert (clean.wait(timeout=300), tree(cache)) == (0, set())
    assert opsmith.load(spec).scale(1.0) == 2
