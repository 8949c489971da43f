"""Runs jobs in other processes. A fault on a GPU spoils its process, and must spoil no more."""

import importlib
import multiprocessing
import time
import traceback
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import Any

from tables import progress

# A job that takes this long is taken to hang.
MOST_SECONDS = 180


@dataclass
class Job:
    """A function of a module of this package. It returns a value, and a list of problems."""

    module: str
    function: str
    args: tuple[Any, ...]

    def __str__(self) -> str:
        return " ".join([self.function, *(arg for arg in self.args if isinstance(arg, str))])


@dataclass
class Outcome:
    job: Job
    value: Any
    problems: list[str]


def run_jobs(jobs: Sequence[Job], processes: int, deadline: float) -> list[Outcome]:
    """`deadline` is on the clock of `time.monotonic`."""
    workers = [Worker() for _ in range(processes)]
    idle: SimpleQueue[Worker] = SimpleQueue()
    for worker in workers:
        idle.put(worker)

    def run(job: Job) -> Outcome:
        worker, start = idle.get(), time.monotonic()
        outcome = worker.run(job, min(MOST_SECONDS, deadline - start))
        idle.put(worker)
        progress(
            f"{job}: {'FAILED' if outcome.problems else 'ok'}, {time.monotonic() - start:.1f} s"
        )
        return outcome

    try:
        with ThreadPoolExecutor(processes) as threads:
            return list(threads.map(run, jobs))
    finally:
        for worker in workers:
            worker.stop()


class Worker:
    """Its process starts with its first job, and again after a job that had a problem."""

    def __init__(self) -> None:
        self.process: Any = None

    def run(self, job: Job, seconds: float) -> Outcome:
        if seconds <= 0:
            return Outcome(job, None, ["it was not run, as time was up: raise --minutes"])
        if self.process is None:
            context = multiprocessing.get_context("spawn")
            self.pipe, theirs = context.Pipe()
            self.process = context.Process(target=serve, args=(theirs,))
            self.process.start()
            theirs.close()
        try:
            self.pipe.send(job)
            is_done = self.pipe.poll(seconds)
            value, problems = (
                self.pipe.recv() if is_done else (None, [f"it took over {seconds:.0f} s"])
            )
        except (EOFError, OSError):
            self.process.join()
            value, problems = None, [f"its process ended with status {self.process.exitcode}"]
        if problems:
            self.stop()
        return Outcome(job, value, problems)

    def stop(self) -> None:
        if self.process is not None:
            self.process.kill()
            self.process.join()
            self.process = None


def serve(pipe: Connection) -> None:
    while True:
        job = pipe.recv()
        try:
            answer = getattr(importlib.import_module(f"gpu.{job.module}"), job.function)(*job.args)
        except Exception:
            answer = None, [traceback.format_exc()]
        pipe.send(answer)
