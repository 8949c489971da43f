"""Where built libraries are kept.

libraries/NAME_KEY/   a Python package, its shared library, and their checksum
build/KEY/            the kernel crate and cargo's output, shared by all libraries
"""

import hashlib
import os
import platform
import re
import shutil
import sys
import zlib
from pathlib import Path

from opsmith import _native

BINARY = "library.so"
_CHECKSUM = "checksum"


class Entry:
    """The place of one library. Its key covers all that decides the library's code."""

    def __init__(self, name: str, texts: list[str], rustflags: list[str]) -> None:
        self.name = name
        self.rustflags = rustflags
        """The flags that choose the host's instruction set."""
        # One home folder may serve several kinds of machine.
        machine = (sys.platform, platform.machine(), platform.libc_ver(), rustflags)
        toolchain = _hash(_native.__version__, _native.TOOLCHAIN_HASH, machine)
        self.key = _hash(toolchain, name, texts)
        label = re.sub(r"[^a-z0-9]+", "_", name.lower())[:40]
        self.folder = libraries() / f"{label}_{self.key}"
        self.build_folder = _root() / "build" / toolchain

    def is_intact(self) -> bool:
        """Loading a truncated library would crash the process, so its bytes are checked first."""
        try:
            return (self.folder / _CHECKSUM).read_bytes() == _checksum(self.folder)
        except OSError:
            return False

    def publish(self, package: Path) -> None:
        """Moves a finished package into place, so that a reader sees all of it or none."""
        (package / _CHECKSUM).write_bytes(_checksum(package))
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        remove(self.folder)
        package.rename(self.folder)


def libraries() -> Path:
    return _root() / "libraries"


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _root() -> Path:
    caches = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    root = os.environ.get("OPSMITH_CACHE_DIR") or os.path.join(caches, "opsmith")
    return Path(root).expanduser().absolute()


def _hash(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:24]


def _checksum(package: Path) -> bytes:
    files = (package / "__init__.py", package / BINARY)
    return b"".join(b"%08x\n" % zlib.crc32(file.read_bytes()) for file in files)
