"""Runs jobs in another process, so that a kernel that crashes or hangs is only a failure."""

import contextlib
import multiprocessing
import os
import signal
import tempfile
import traceback
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from opsmith._check.arrays import usable
from opsmith._check.script import Script
from opsmith._check.subject import Subject, Target, native_op
from opsmith._check.verdict import Failure, Unchecked, Verdict, describe
from opsmith._native import Reference

Result = TypeVar("Result")

_START_SECONDS = 600
"""For what precedes a job's first call, such as importing a framework."""


class Worker:
    """Its process starts with the first job, and again after a crash."""

    def __init__(self, target: Target, timeout: float, verbose: bool) -> None:
        self._target, self._timeout, self._verbose = target, timeout, verbose
        self._running: tuple[BaseProcess, Connection] | None = None
        self._served: set[str] = set()
        self._folder = tempfile.TemporaryDirectory(prefix="opsmith-")
        self._log = Path(self._folder.name, "output")

    def run(self, job: Callable[..., Result], op: str, *args: Any) -> Result | Verdict:
        """Gives `job(subject, *args)`, or says why that did not return."""
        process, pipe = self._running or self._start()
        self._log.write_bytes(b"")
        self._served.add(op)
        script: Script | None = None
        try:
            pipe.send((job, op, args))
            while pipe.poll(self._timeout if script else max(self._timeout, _START_SECONDS)):
                message: Script | Result | Verdict = pipe.recv()
                if isinstance(message, Script):
                    script = message
                elif isinstance(message, Verdict) and message.status == "FAIL":
                    return message._replace(script=message.script or script)
                else:
                    return message
            problem = f"there was no answer in {self._timeout:g} s (see --timeout)"
        except (EOFError, OSError):
            process.join()
            problem = _describe_exit(process.exitcode or 0)
            if len(self._served) > 1:
                problem += f". If `--op {op}` passes, an earlier op has damaged its memory"
        self._stop()
        last_words = self._log.read_text(errors="replace").strip().splitlines()[-5:]
        return Verdict("FAIL", "\n".join([problem, *last_words]), script)

    def close(self) -> None:
        self._stop()
        self._folder.cleanup()

    def _start(self) -> tuple[BaseProcess, Connection]:
        # A fork would inherit the state of threads that it does not have.
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        log = None if self._verbose else self._log
        process = context.Process(target=_serve, args=(theirs, self._target, log))
        process.start()
        theirs.close()
        self._running, self._served = (process, ours), set()
        return self._running

    def _stop(self) -> None:
        if self._running:
            process, pipe = self._running
            self._running = None
            pipe.close()
            # It ends by itself when its pipe closes, unless it hangs.
            process.join(2)
            process.kill()
            process.join()


@contextlib.contextmanager
def surviving_broken_pipes() -> Iterator[None]:
    """A worker that has crashed must not take this process along, when it is sent a job."""
    before = signal.signal(signal.SIGPIPE, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGPIPE, before)


def _describe_exit(code: int) -> str:
    if code >= 0:
        return f"the process exited with status {code}"
    return f"the process crashed: {signal.strsignal(-code)} (signal {-code})"


def _serve(pipe: Connection, target: Target, log: Path | None) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if log is not None:
        output = os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        os.dup2(output, 1)
        os.dup2(output, 2)
    np.seterr(all="ignore")
    # A job's arguments may hold bfloat16.
    usable([])
    module, reference = target.load(), Reference(target.specs)
    with contextlib.suppress(EOFError, BrokenPipeError):
        while True:
            job, name, args = pipe.recv()
            subject = Subject(target, module, reference, native_op(module, name), pipe.send)
            pipe.send(_attempt(job, subject, args))


def _attempt(job: Callable[..., Any], subject: Subject, args: tuple[Any, ...]) -> Any:
    try:
        return job(subject, *args)
    except Failure as failure:
        return Verdict("FAIL", str(failure), failure.script)
    except Unchecked as reason:
        return Verdict("unchecked", str(reason))
    except Exception as error:
        traceback.print_exc()
        return Verdict("FAIL", describe(error))
