"""Where built libraries are kept.

libraries/NAME_KEY/   a Python package, its shared library, and their checksum
inputs/KEY/           for hand-written kernels: the lists of what builds of one spec have read
build/KEY/            opsmith's crates and cargo's output, shared by libraries

Only a compiler can tell which files a kernel includes, and a load from the cache runs none. So a
build leaves a list of them, and a library's key covers what they held.
"""

import hashlib
import json
import os
import platform
import re
import shutil
import sys
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from opsmith import _native
from opsmith._inputs import Inputs, Snapshot
from opsmith._recipe import Recipe

BINARY = "_ops.lib.so"
"""The dot keeps Python from taking it for an extension module."""
_CHECKSUM = "checksum"


def find(recipe: Recipe) -> Path | None:
    for inputs in (Inputs([], []), *known_inputs(recipe)):
        folder = _folder(recipe, inputs.snapshot(recipe.root))
        # Loading a truncated library would crash the process, so its bytes are checked first.
        with suppress(OSError):
            if (folder / _CHECKSUM).read_bytes() == _checksum(folder):
                return folder
    return None


def publish(recipe: Recipe, package: Path, inputs: Inputs, snapshot: Snapshot) -> Path:
    """Moves a finished package into place, so that a reader sees all of it or none."""
    if snapshot:
        _lists(recipe).mkdir(parents=True, exist_ok=True)
        (_lists(recipe) / digest(inputs)).write_text(json.dumps(inputs))
    (package / _CHECKSUM).write_bytes(_checksum(package))
    folder = _folder(recipe, snapshot)
    folder.parent.mkdir(parents=True, exist_ok=True)
    remove(folder)
    return package.rename(folder)


def build_folder(hand_written: bool) -> Path:
    """Hand-written kernels need the registry's crates, whose builds outlast opsmith's version."""
    return root() / "build" / digest(_machine(), None if hand_written else toolchain())


def toolchain() -> str:
    return digest(_native.__version__, _native.TOOLCHAIN_HASH)


def libraries() -> Path:
    return root() / "libraries"


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:24]


def known_inputs(recipe: Recipe) -> Iterator[Inputs]:
    for file in _lists(recipe).glob("*"):
        # A list that a crash cut short is written again by the next build.
        with suppress(OSError, ValueError, TypeError):
            yield Inputs(*json.loads(file.read_bytes()))


def _folder(recipe: Recipe, snapshot: Snapshot) -> Path:
    label = re.sub(r"[^a-z0-9]+", "_", recipe.name.lower())[:40]
    return libraries() / f"{label}_{digest(_key(recipe), snapshot)}"


def _lists(recipe: Recipe) -> Path:
    return root() / "inputs" / _key(recipe)


def _key(recipe: Recipe) -> str:
    texts = [text for _, text in recipe.specs]
    return digest(toolchain(), _machine(), recipe.rustflags, recipe.name, texts)


def _machine() -> object:
    """One home folder may serve several kinds of machine."""
    return sys.platform, platform.machine(), platform.libc_ver()


def root() -> Path:
    caches = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    folder = os.environ.get("OPSMITH_CACHE_DIR") or os.path.join(caches, "opsmith")
    return Path(os.path.abspath(os.path.expanduser(folder)))


def _checksum(package: Path) -> bytes:
    files = (package / "__init__.py", package / "__init__.pyi", package / BINARY)
    return b"".join(b"%08x\n" % zlib.crc32(file.read_bytes()) for file in files)
