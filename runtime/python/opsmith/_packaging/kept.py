"""Keeps generated files in a folder that may also hold the user's."""

import os
from contextlib import suppress
from pathlib import Path

from opsmith._toolchain import crate

_RECORD = ".opsmith-files"
_HEADER = "# The files that `opsmith gen` wrote. It changes and removes no others."


def update(folder: Path, files: crate.Files, seeds: crate.Files, check: bool) -> list[Path]:
    """Gives the files that were out of date. `seeds` are written only where they are missing."""
    ours = _recorded(folder)
    stale = {name for name in ours - files.keys() if _is_file(folder, name)}
    changed = {name: it for name, it in files.items() if not _holds(folder, name, it)}
    report = [folder / name for name in sorted(stale | changed.keys())]
    if check:
        return report

    for name in changed:
        if obstacle := _obstacle(folder, name, ours, stale):
            raise RuntimeError(
                f"{obstacle} is in the way, and `opsmith gen` did not write it. "
                "Nothing was changed: move it, or choose another folder"
            )
    # If this is cut short, the record still covers all that was written.
    _record(folder, stale | files.keys())
    for name in stale:
        (folder / name).unlink()
        with suppress(OSError):
            for parent in list(Path(name).parents)[:-1]:
                (folder / parent).rmdir()
    missing = {name: it for name, it in seeds.items() if not os.path.lexists(folder / name)}
    crate.write(folder, changed | missing)
    _record(folder, set(files))
    return report


def _recorded(folder: Path) -> set[str]:
    if not os.path.lexists(folder / _RECORD):
        return set()
    header, *names = os.fsdecode((folder / _RECORD).read_bytes()).splitlines() or [""]
    if header != _HEADER or any(os.path.isabs(name) or ".." in Path(name).parts for name in names):
        raise RuntimeError(f"{folder / _RECORD} is not as `opsmith gen` wrote it")
    return set(filter(None, names))


def _record(folder: Path, names: set[str]) -> None:
    text = "\n".join([_HEADER, *sorted(names), ""])
    if not _holds(folder, _RECORD, text):
        crate.write(folder, {_RECORD: text})


def _holds(folder: Path, name: str, content: str | Path) -> bool:
    path = folder / name
    if not _is_file(folder, name):
        return False
    if isinstance(content, Path):
        return path.is_symlink() and path.readlink() == content
    # Git may have changed the line endings.
    return path.is_file() and path.read_bytes().replace(b"\r\n", b"\n") == content.encode()


def _is_file(folder: Path, name: str) -> bool:
    """A link counts, but not what lies behind one."""
    path = folder / name
    return not _blocked_parent(folder, name) and (path.is_symlink() or path.is_file())


def _obstacle(folder: Path, name: str, ours: set[str], stale: set[str]) -> Path | None:
    if parent := _blocked_parent(folder, name):
        return None if parent in stale else folder / parent
    is_replaceable = name in ours and _is_file(folder, name)
    return folder / name if os.path.lexists(folder / name) and not is_replaceable else None


def _blocked_parent(folder: Path, name: str) -> str | None:
    for parent in reversed(list(Path(name).parents)[:-1]):
        if (folder / parent).is_symlink() or (folder / parent).is_file():
            return str(parent)
    return None
