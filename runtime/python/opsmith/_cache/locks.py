"""Who may use the cache when. The system drops a lock when its holders die."""

import fcntl
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from opsmith._cache import folders

BUILD_LOCK = "lock"
_CACHE_LOCK = "opsmith.lock"


@contextmanager
def in_use() -> Iterator[None]:
    """Keeps `opsmith cache clean` waiting. Any number of processes may use the cache at once."""
    with ExitStack() as held:
        # A cache that cannot be written still serves what it has.
        with suppress(OSError):
            file = folders.make_root() / _CACHE_LOCK
            held.enter_context(_locked(file, fcntl.LOCK_SH, "`opsmith cache clean`"))
        yield


@contextmanager
def out_of_use() -> Iterator[None]:
    file = folders.root() / _CACHE_LOCK
    with _locked(file, fcntl.LOCK_EX, "builds and loads to finish"):
        try:
            yield
        finally:
            file.unlink()


@contextmanager
def building_in(folder: Path) -> Iterator[int]:
    """Gives the lock's descriptor, for compilers to inherit: they may outlive this process."""
    with ExitStack() as held:
        try:
            lock = held.enter_context(_locked(folder / BUILD_LOCK, fcntl.LOCK_EX, "another build"))
        except OSError as error:
            raise folders.with_advice(error) from None
        yield lock


@contextmanager
def _locked(file: Path, kind: int, awaited: str) -> Iterator[int]:
    while True:
        with ExitStack() as held:
            lock = os.open(file, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
            held.callback(os.close, lock)
            try:
                fcntl.flock(lock, kind | fcntl.LOCK_NB)
            except BlockingIOError:
                print(f"opsmith: waiting for {awaited}", file=sys.stderr, flush=True)
                fcntl.flock(lock, kind)
            # Closing is not enough if another thread has forked meanwhile.
            held.callback(fcntl.flock, lock, fcntl.LOCK_UN)
            # Cleaning removes the file, and a lock on the old one would keep no one out.
            if _is_named(lock, file):
                yield lock
                return


def _is_named(descriptor: int, file: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), file.stat())
    except FileNotFoundError:
        return False
