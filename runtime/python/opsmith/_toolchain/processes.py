"""Runs a compiler so that none of its processes outlives an interrupted build."""

import os
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path


def run(
    command: Sequence[str],
    lock: int | None,
    cwd: str | None = None,
    variables: Mapping[str, str] | None = None,
) -> subprocess.CompletedProcess[str]:
    """The compiler inherits `lock`, and stays in the process group that a terminal signals."""
    with subprocess.Popen(
        command,
        cwd=cwd,
        env=variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        pass_fds=[] if lock is None else [lock],
        encoding="utf-8",
        errors="replace",
    ) as process:
        try:
            out, errors = process.communicate()
        except BaseException:
            # One that was left running could write the old ops over those of the next build.
            if process.poll() is None:
                _kill_with_descendants(process.pid)
                process.wait()
            raise
    return subprocess.CompletedProcess(command, process.returncode, out, errors)


def _kill_with_descendants(process: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        # Once stopped, it starts no more children, and reaps none whose id could be used again.
        os.kill(process, signal.SIGSTOP)
        try:
            for child in list(_children(process)):
                _kill_with_descendants(child)
        finally:
            os.kill(process, signal.SIGKILL)


def _children(parent: int) -> Iterator[int]:
    for name in os.listdir("/proc") if os.path.isdir("/proc") else []:
        with suppress(OSError, IndexError):
            # The parent is the second field after the program's name, which may hold anything.
            status = Path("/proc", name, "stat").read_bytes() if name.isdecimal() else b""
            if int(status.rpartition(b")")[2].split()[1]) == parent:
                yield int(name)
