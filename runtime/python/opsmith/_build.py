"""Builds a generated library, and puts it in the cache."""

import fcntl
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from opsmith import _cache, _native
from opsmith._cargo import BuildFailure, Cargo, manifest


def build(entry: _cache.Entry, files: list[tuple[str, str]]) -> None:
    cargo = Cargo()
    with _locked(entry.build_folder):
        if entry.is_intact():
            return
        start = time.monotonic()
        crate, target = entry.build_folder / "library", entry.build_folder / "target"
        # Under a name of its own, no library can be mistaken by cargo for the one before it.
        package = f"ops_{entry.key}"
        files = [*files, ("Cargo.toml", manifest(package))]
        _cache.remove(crate)
        _native.write_files(crate, files)
        _native.write_files(entry.build_folder, _native.kernel_files())

        is_first = not target.exists()
        _report(f"building {entry.name}" + (" (the first build takes longer)" if is_first else ""))
        try:
            binary = cargo.build(crate, target, package, entry.rustflags)
        except BuildFailure:
            if is_first:
                raise
            # Cargo trusts its earlier output, which a crash or a full disk may have damaged.
            _report("the build failed, so trying again from scratch")
            _cache.remove(target)
            binary = cargo.build(crate, target, package, entry.rustflags)

        binary.rename(crate / "python" / _cache.BINARY)
        entry.publish(crate / "python")
        for leftover in list(target.rglob(f"*{package}*")):
            _cache.remove(leftover)
        _report(f"built {entry.name} in {time.monotonic() - start:.1f} s")


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """The system drops the lock when its holder dies, so none is ever left behind."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = (folder / "lock").open("w")
    except OSError as error:
        advice = "set OPSMITH_CACHE_DIR to a folder that opsmith can write to"
        raise OSError(error.errno, f"{error.strerror} ({advice})", error.filename) from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            _report("waiting for another build")
            fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            yield
        finally:
            # Closing is not enough if another thread has forked meanwhile.
            fcntl.flock(lock, fcntl.LOCK_UN)


def _report(message: str) -> None:
    print(f"opsmith: {message}", file=sys.stderr, flush=True)
