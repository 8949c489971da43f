"""`opsmith cache clean`. The cache may share its folder, so it removes only what it recognises."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import NamedTuple

from opsmith import _cache
from opsmith._cache import folders, locks

_KEY = "[0-9a-f]{24}"
_CUBIN = r"[0-9a-f]{32}\.sm_\d+\.cuda\d+\.cubin(\.\d+\.\d+)?"


class _Kind(NamedTuple):
    """Folders of one purpose. The patterns match their names, and those of what is in them."""

    name: str
    contents: str
    is_proof: Callable[[Path], bool]
    """Whether one of the contents shows that opsmith made the folder."""


def _is_lock(file: Path) -> bool:
    return file.name == locks.BUILD_LOCK


def _is_list(file: Path) -> bool:
    if not file.is_file():
        return False
    with file.open("rb") as text:
        return text.read(3) in (b'[["', b"[[]")


_KINDS = {
    "libraries": _Kind(
        f"[a-z0-9_]+_{_KEY}",
        "|".join(map(re.escape, (*_cache.PACKAGE_FILES, _cache.CHECKSUM, "__pycache__"))),
        lambda file: file.name in (_cache.BINARY, _cache.CHECKSUM),
    ),
    "inputs": _Kind(_KEY, _KEY, _is_list),
    "build": _Kind(_KEY, f"crates|library|target|{locks.BUILD_LOCK}", _is_lock),
    "paddle": _Kind(_KEY, rf"[0-9a-f]{{8}}\.so|unfinished|{locks.BUILD_LOCK}", _is_lock),
}


def clean() -> int:
    """Waits for builds to finish, and gives the number of bytes removed."""
    root = folders.root()
    if not root.exists():
        return 0
    with locks.out_of_use():
        removed = _remove(_own(root / "cubins", _CUBIN))
        for name, kind in _KINDS.items():
            for entry in _own(root / name, kind.name):
                removed += _remove_entry(entry, kind)
    return removed


def _remove_entry(entry: Path, kind: _Kind) -> int:
    contents = [] if entry.is_symlink() else _own(entry, kind.contents)
    if not any(map(kind.is_proof, contents)):
        return 0
    # The compilers of a killed build may still be running.
    with locks.building_in(entry) if any(map(_is_lock, contents)) else nullcontext():
        # The proof goes last, so that a clean that is cut short can be repeated.
        removed = _remove(sorted(_own(entry, kind.contents), key=kind.is_proof))
    _remove_if_empty(entry.parent)
    return removed


def _own(folder: Path, pattern: str) -> list[Path]:
    """What this user has in a folder, by name."""
    try:
        named = [path for path in folder.iterdir() if re.fullmatch(pattern, path.name)]
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return []
    return list(filter(_is_own, named))


def _is_own(path: Path) -> bool:
    try:
        return path.lstat().st_uid == os.geteuid()
    except FileNotFoundError:
        return False


def _remove(paths: list[Path]) -> int:
    """Their folder goes too, if that leaves it empty."""
    # Cargo gives one file several names.
    sizes = {about.st_ino: about.st_size for path in paths for about in _files(path)}
    for path in paths:
        folders.remove(path)
        _remove_if_empty(path.parent)
    return sum(sizes.values())


def _files(path: Path) -> Iterator[os.stat_result]:
    with suppress(FileNotFoundError):
        if path.is_dir() and not path.is_symlink():
            for each in path.iterdir():
                yield from _files(each)
        else:
            yield path.lstat()


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
