"""Writes an sdist: the project's files, but for those that are hidden, ignored or built."""

import gzip
import io
import os
import tarfile
from collections.abc import Iterator
from pathlib import Path

from pathspec import GitIgnoreSpec

from opsmith._inputs import source_files
from opsmith._packaging.archive import mode, read, staged, timestamp
from opsmith._packaging.contents import Contents
from opsmith._packaging.metadata import Metadata
from opsmith._packaging.project import Project
from opsmith._toolchain import traces
from opsmith._toolchain.crate import Kernels

_BUILT = ["/build/", "/dist/", "/target/", "/wheelhouse/", "/PKG-INFO", "*.egg-info/", "*.pyc"]


def write(folder: Path, metadata: Metadata, project: Project) -> str:
    """Gives the sdist's name. It needs no compiler."""
    root = project.root.resolve()
    paths = {*_unignored(root, folder.resolve()), *_needed(project, metadata)}
    contents: Contents = {str(path.relative_to(root)): path for path in paths if path.is_file()}
    contents["PKG-INFO"] = metadata.core()
    name = f"{metadata.stem}.tar.gz"
    with (
        staged(folder / name) as file,
        gzip.GzipFile("", "wb", fileobj=file, mtime=timestamp()) as compressed,
        tarfile.open(fileobj=compressed, mode="w", format=tarfile.PAX_FORMAT) as archive,
    ):
        for path, content in sorted(contents.items()):
            data, entry = read(content), tarfile.TarInfo(f"{metadata.stem}/{path}")
            entry.size, entry.mode, entry.mtime = len(data), mode(content), timestamp()
            archive.addfile(entry, io.BytesIO(data))
    return name


def _unignored(root: Path, out: Path) -> Iterator[Path]:
    paths = [root / name for name in source_files(root)]
    rules = {root: GitIgnoreSpec.from_lines(_BUILT)}
    for folder in {root / up for path in paths for up in path.relative_to(root).parents}:
        if (folder / ".gitignore").is_file():
            lines = (folder / ".gitignore").read_text("utf-8", "replace").splitlines()
            rules[folder] = GitIgnoreSpec.from_lines((_BUILT if folder == root else []) + lines)
            paths.append(folder / ".gitignore")
    for path in paths:
        above = (folder for folder in path.parents if folder in rules)
        is_archive = path.parent == out and path.name.endswith((".whl", ".tar.gz"))
        if not is_archive and not any(rules[up].match_file(path.relative_to(up)) for up in above):
            yield path


def _needed(project: Project, metadata: Metadata) -> Iterator[Path]:
    """What a wheel is built from, whatever .gitignore says."""
    root, recipe = project.root.resolve(), project.recipe(rustflags=None)
    files: list[str | Path] = ["pyproject.toml", *metadata.files()]
    files += [path for path, _ in recipe.specs]
    # Cargo's settings belong to one machine, and may hold a token.
    sources = traces.likely_inputs(root, Kernels.of(recipe)).paths
    files += [path for path in sources if not path.endswith(".cargo/config.toml")]
    if package := project.python_folder():
        files += [package / name for name in source_files(package)]
    for pattern in project.include:
        found = [] if os.path.isabs(pattern) or not pattern else list(root.glob(pattern))
        if not found:
            raise RuntimeError(f"`include` in [tool.opsmith]: {pattern!r} matches no file")
        files += [each for path in found for each in (path, *path.rglob("*"))]
    for file in files:
        path = Path(os.path.normpath(root / file))
        if path.is_relative_to(root):
            yield path
        elif path.exists():
            raise RuntimeError(f"the build reads {path}, but an sdist holds only what is in {root}")
