"""Where built libraries are kept.

libraries/NAME_KEY/   a Python package, its shared library, and their checksum
inputs/KEY/           for hand-written kernels: the lists of what builds of one spec have read
build/KEY/            opsmith's crates and cargo's output, shared by libraries
paddle/KEY/           the bridge to Paddle's static graphs
cubins/               CUDA kernels, which `runtime/cuda` keeps

Only a compiler can tell which files a kernel includes, and a load from the cache runs none. So a
build leaves a list of them, and a library's key covers what they held.
"""

import hashlib
import json
import platform
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from opsmith import _native
from opsmith._cache.folders import PRIVATE, is_trusted, make, remove, root
from opsmith._inputs import Inputs, Snapshot
from opsmith._recipe import Recipe

BINARY = "_ops.lib.so"
"""The dot keeps Python from taking it for an extension module."""
PACKAGE_FILES = ("__init__.py", "__init__.pyi", BINARY)
CHECKSUM = "checksum"


def find(recipe: Recipe) -> Path | None:
    for inputs in (Inputs([], []), *known_inputs(recipe)):
        folder = _folder(recipe, inputs.snapshot(recipe.root))
        if is_sound(folder):
            return folder
    return None


def is_sound(folder: Path) -> bool:
    """Loading a truncated library would crash the process, so its bytes are checked first."""
    try:
        return is_trusted(folder) and (folder / CHECKSUM).read_bytes() == _checksum(folder)
    except OSError:
        return False


def publish(recipe: Recipe, package: Path, inputs: Inputs, snapshot: Snapshot) -> Path:
    """Moves a finished package into place, so that a reader sees all of it or none."""
    if snapshot:
        listed = package.with_name("inputs.json")
        listed.write_text(json.dumps(inputs))
        listed.replace(make(_lists(recipe)) / digest(inputs))
    (package / CHECKSUM).write_bytes(_checksum(package))
    folder = _folder(recipe, snapshot)
    # If it is another user's, `make` says so.
    with suppress(PermissionError):
        remove(folder)
    package.chmod(PRIVATE)
    return package.replace(make(folder))


def build_folder(hand_written: bool) -> Path:
    """Hand-written kernels need the registry's crates, whose builds outlast opsmith's version."""
    return root() / "build" / digest(_machine(), None if hand_written else toolchain())


def toolchain() -> str:
    return digest(_native.__version__, _native.TOOLCHAIN_HASH)


def libraries() -> Path:
    return root() / "libraries"


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:24]


def known_inputs(recipe: Recipe) -> Iterator[Inputs]:
    try:
        files = list(_lists(recipe).iterdir())
    except OSError:
        return
    for file in files:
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


def _checksum(package: Path) -> bytes:
    files = (package / name for name in PACKAGE_FILES)
    return b"".join(b"%08x\n" % zlib.crc32(file.read_bytes()) for file in files)
