"""Finds and reads a library's YAML files."""

import os
from pathlib import Path

from opsmith._native import MAX_FILE_BYTES, SpecError, decode_spec

Specs = list[tuple[str, str]]
"""Each file's path, as errors show it, and its text."""

OP_DEFS = "op-defs"
"""The folder of a project's specs."""


def read_specs(path: Path) -> Specs:
    """Reads a file, or the YAML files directly in a folder or in a project's op-defs."""
    path = spec_path(path)
    files = sorted(filter(_is_spec, path.iterdir())) if path.is_dir() else [path]
    if not files:
        raise FileNotFoundError(f"there is no .yaml or .yml file in {printable(path)}")
    specs, errors = [], []
    for file in files:
        try:
            specs.append(_read(file))
        except SpecError as error:
            errors.append(str(error))
    if errors:
        raise SpecError("\n\n".join(errors))
    return specs


def spec_path(path: Path) -> Path:
    return path / OP_DEFS if (path / OP_DEFS).is_dir() else path


def project_root(path: Path) -> Path:
    """The folder that the paths of kernels start from."""
    # The specs may be links to files elsewhere, so only the root itself is resolved.
    specs = Path(os.path.abspath(spec_path(path)))
    folder = specs if specs.is_dir() else specs.parent
    return (folder.parent if folder.name == OP_DEFS else folder).resolve()


def printable(path: str | Path) -> str:
    """A file's name need not be valid Unicode, but a message must."""
    return os.fspath(path).encode(errors="replace").decode()


def _is_spec(path: Path) -> bool:
    # Editors and macOS leave hidden files that keep the suffix.
    is_yaml = path.suffix.lower() in (".yaml", ".yml")
    return is_yaml and not path.name.startswith(".") and not path.is_dir()


def _read(file: Path) -> tuple[str, str]:
    # The path may be that of a data set or a checkpoint, which must not be read whole.
    with file.open("rb") as opened:
        return decode_spec(printable(file), opened.read(MAX_FILE_BYTES + 1))
