"""What wheels and sdists have in common. The same files always give the same archive."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

_EARLIEST = 315_619_200
"""2 January 1980. A zip file has no dates before that year, in any time zone."""


@contextmanager
def staged(path: Path) -> Iterator[BinaryIO]:
    """A failure leaves no half-written archive."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with partial.open("wb") as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def timestamp() -> int:
    given = os.environ.get("SOURCE_DATE_EPOCH", "")
    return max(int(given) if given.isdecimal() else 0, _EARLIEST)


def mode(content: bytes | Path) -> int:
    return 0o755 if isinstance(content, Path) and content.stat().st_mode & 0o100 else 0o644


def read(content: bytes | Path) -> bytes:
    return content.read_bytes() if isinstance(content, Path) else content
