"""Finds and reads a library's YAML files."""

import json
import os
from pathlib import Path

from opsmith._native import SpecError

Specs = list[tuple[str, str]]
"""Each file's path, as errors show it, and its text."""

OP_DEFS = "op-defs"
"""The folder of a project's specs."""

_MOST_BYTES = 8 << 20


def read_specs(path: Path) -> Specs:
    """Reads a file, or the YAML files directly in a folder or in a project's op-defs."""
    path = spec_path(path)
    files = sorted(filter(_is_spec, path.iterdir())) if path.is_dir() else [path]
    if not files:
        raise FileNotFoundError(f"there is no .yaml or .yml file in {printable(path)}")
    specs, errors = [], []
    for file in files:
        try:
            specs.append((printable(file), _decode(_read_within_limit(file))))
        except SpecError as error:
            errors.append(str(error))
        except UnicodeDecodeError as error:
            errors.append(_describe(error, file))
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


def _read_within_limit(file: Path) -> bytes:
    """The path may be that of a data set or a checkpoint, which must not be read whole."""
    with file.open("rb") as opened:
        data = opened.read(_MOST_BYTES + 1)
    if len(data) > _MOST_BYTES:
        raise SpecError(
            f"error: this file is past the limit of {_MOST_BYTES >> 20} MiB\n"
            f" --> {printable(file)}:1:1\n"
            "  = help: split it: the files of a folder make one library"
        )
    return data


def _decode(data: bytes) -> str:
    # YAML tells UTF-8, UTF-16 and UTF-32 apart as JSON does: by a BOM, or else by zero bytes.
    return data.decode(json.detect_encoding(data)).replace("\r\n", "\n").replace("\r", "\n")


def _describe(error: UnicodeDecodeError, file: Path) -> str:
    before = error.object[: error.start].decode(error.encoding, errors="replace")
    lines = before.removeprefix("\ufeff").split("\n")
    return (
        f"error: byte 0x{error.object[error.start]:02x} is not valid {error.encoding.upper()}\n"
        f" --> {printable(file)}:{len(lines)}:{len(lines[-1]) + 1}\n"
        "  = help: save the file as UTF-8"
    )
