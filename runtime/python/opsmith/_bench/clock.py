"""Times calls, and the copy that they are set beside."""

import ctypes
import platform
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from statistics import median

import numpy as np

Run = Callable[[], object]

_ROUNDS = 5
_TURN_SECONDS = 0.02
_SAMPLE_SECONDS = 1e-4
"""A sample this long dwarfs the cost of reading the clock."""
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4


def in_turns(runs: Sequence[Run], before_turn: Run) -> list[float]:
    """Each one's seconds a call. They take turns, so a change in the machine's speed hits all."""
    turns: list[list[float]] = [[] for _ in runs]
    for _ in range(_ROUNDS):
        for run, seconds in zip(runs, turns, strict=True):
            before_turn()
            seconds.append(_take_turn(run))
    return [median(seconds) for seconds in turns]


def _take_turn(run: Run) -> float:
    def sample(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            run()
        return (time.perf_counter() - start) / calls

    # The first call wakes the threads and refills the caches, which a long one does not notice.
    if (first := sample(1)) > 5 * _TURN_SECONDS:
        return first
    deadline = time.perf_counter() + _TURN_SECONDS
    samples = [sample(1)]
    while time.perf_counter() < deadline:
        samples.append(sample(1 + int(_SAMPLE_SECONDS / max(samples[-1], 1e-8))))
    return median(samples)


class Copier:
    def __init__(self, size: int, threads: int) -> None:
        self._source, self._target = np.ones(size, np.uint8), np.ones(size, np.uint8)
        self._parts = [
            slice(size * k // threads, size * (k + 1) // threads) for k in range(threads)
        ]
        self._pool = ThreadPoolExecutor(max(threads - 1, 1))

    def ways(self) -> list[Run]:
        """On one thread, which is faster for a small copy, and on all."""
        return [lambda: self._copy(slice(None)), *[self._copy_in_parts] * (len(self._parts) > 1)]

    def close(self) -> None:
        self._pool.shutdown()

    def _copy(self, part: slice) -> None:
        np.copyto(self._target[part], self._source[part])

    def _copy_in_parts(self) -> None:
        others = [self._pool.submit(self._copy, part) for part in self._parts[1:]]
        self._copy(self._parts[0])
        for other in others:
            other.result()


def keep_pages() -> None:
    """Has malloc keep freed memory, so that a call pays no more page faults than the copy does."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, -1)
