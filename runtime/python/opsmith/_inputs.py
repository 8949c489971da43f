"""The files and variables that a build of hand-written kernels has read."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

Snapshot = list[tuple[str, str]]
"""Each input that exists, and a digest of what it holds."""


class Inputs(NamedTuple):
    paths: list[str]
    """Files and folders, from the project's root. Some matter by being absent, as build.rs does."""
    variables: list[str]

    def snapshot(self, root: Path) -> Snapshot:
        files = {name: _digest(root / name) for name in self._files(root)}
        variables = {f"${name}": os.environ.get(name) for name in self.variables}
        return sorted((k, value) for k, value in (files | variables).items() if value is not None)

    def union(self, *others: "Inputs") -> "Inputs":
        paths = set(self.paths).union(*(other.paths for other in others))
        variables = set(self.variables).union(*(other.variables for other in others))
        return Inputs(sorted(paths), sorted(variables))

    def _files(self, root: Path) -> Iterator[str]:
        for path in self.paths:
            if (root / path).is_dir():
                yield from (f"{path}/{name}" for name in source_files(root / path))
            else:
                yield path


def source_files(folder: Path) -> Iterator[str]:
    """The files under a folder, in order, but for hidden ones, caches and virtual environments."""
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.name == "__pycache__":
            continue
        if path.is_file():
            yield path.name
        elif path.is_dir() and not _is_made_by_tool(path) and not _leads_back(path):
            yield from (f"{path.name}/{name}" for name in source_files(path))


def _is_made_by_tool(folder: Path) -> bool:
    return any((folder / mark).exists() for mark in ("CACHEDIR.TAG", "pyvenv.cfg", "conda-meta"))


def _leads_back(folder: Path) -> bool:
    """Whether it is a link to a folder that the walk is already in."""
    if not folder.is_symlink():
        return False
    return any(parent.resolve().is_relative_to(folder.resolve()) for parent in folder.parents)


def _digest(file: Path) -> str | None:
    try:
        return hashlib.sha256(file.read_bytes()).hexdigest()
    except OSError:
        return None
