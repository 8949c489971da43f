"""The cache's folders. They hold code that opsmith runs, so no other user may change them.

`OPSMITH_CACHE_DIR` may name a folder with other uses. So what opsmith makes in it is private, and
the folder itself is left as it is.
"""

import errno
import os
import re
import shutil
import signal
import stat
from contextlib import suppress
from pathlib import Path

PRIVATE = 0o700
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_PAST_SIZE_LIMIT = rf"signal:? {signal.SIGXFSZ.value}\b|File size limit exceeded"
"""How cargo and gcc tell of a process that met the limit on a file's size."""


def root() -> Path:
    caches = os.path.expanduser(os.environ.get("XDG_CACHE_HOME", ""))
    usual = os.path.join(caches if os.path.isabs(caches) else "~/.cache", "opsmith")
    return Path(os.path.abspath(os.path.expanduser(_chosen() or usual)))


def make_root() -> Path:
    folder = root()
    folder.mkdir(PRIVATE, parents=True, exist_ok=True)
    return folder


def make(folder: Path) -> Path:
    """Makes `ROOT/KIND/KEY` a private folder."""
    try:
        if not make_root().is_symlink() and not _chosen():
            with suppress(OSError):
                root().chmod(PRIVATE)
        for each in (folder.parent, folder):
            each.mkdir(PRIVATE, exist_ok=True)
            if not _has_trusted_owner(each):
                raise PermissionError(errno.EACCES, "Another user owns it", str(each))
        folder.chmod(PRIVATE)
        if not is_trusted(folder):
            problem = "Its file system lets other users write to it"
            raise PermissionError(errno.EACCES, problem, str(folder))
    except OSError as error:
        raise with_advice(error) from None
    return folder


def is_trusted(folder: Path) -> bool:
    """Whether only this user, or root, can have written what it holds."""
    return _has_trusted_owner(folder) and not folder.stat().st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def with_advice(error: OSError) -> OSError:
    advice = "set OPSMITH_CACHE_DIR to a folder of your own that opsmith can write to"
    return no_room(str(error)) or OSError(
        error.errno, f"{error.strerror} ({advice})", error.filename
    )


def no_room(message: str) -> OSError | None:
    """The error to raise if a message, perhaps a compiler's, tells of a full disk."""
    advice = "free some space, run `opsmith cache clean`, or set OPSMITH_CACHE_DIR to another disk"
    message = re.sub(_PAST_SIZE_LIMIT, os.strerror(errno.EFBIG), message)
    for code in _NO_ROOM:
        if os.strerror(code) in message:
            return OSError(code, f"{os.strerror(code)} ({advice})", str(root()))
    return None


def _chosen() -> str | None:
    return os.environ.get("OPSMITH_CACHE_DIR")


def _has_trusted_owner(path: Path) -> bool:
    return {path.lstat().st_uid, path.stat().st_uid} <= {os.geteuid(), 0}
