"""Times several callables in turns, so that a change in the machine's speed hits them all."""

import gc
import os
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from statistics import median

WARM_UP_SECONDS = 0.003
TURN_SECONDS = 0.012
# A sample this long dwarfs the cost of reading the clock.
SAMPLE_SECONDS = 100e-6
# How many times slower a side must be to drop out, after one round and after two.
HOPELESS = {1: 5, 2: 2}


def interleave(
    runs: Mapping[str, Callable[[], object]],
    rounds: int,
    outclassed: Callable[[str, Mapping[str, float], float], bool] = lambda *_: False,
) -> dict[str, float]:
    """Gives each one's seconds a call: the median over its turns of each turn's median.

    After each of the first rounds, those that are `outclassed` by a factor take no more turns.
    """
    turns: dict[str, list[float]] = {name: [] for name in runs}
    order = list(runs)
    gc.disable()
    try:
        for finished in range(rounds):
            if finished in HOPELESS:
                best = {name: min(seconds) for name, seconds in turns.items()}
                order = [name for name in order if not outclassed(name, best, HOPELESS[finished])]
            for name in order:
                settle()
                turns[name].append(take_turn(runs[name]))
            order = order[1:] + order[:1]
    finally:
        gc.enable()
    return {name: median(seconds) for name, seconds in turns.items() if seconds}


def take_turn(run: Callable[[], object]) -> float:
    # The first calls wake this side's threads and refill the caches.
    calls, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < WARM_UP_SECONDS or calls == 0:
        run()
        calls += 1
    if elapsed > 10 * TURN_SECONDS:
        return elapsed / calls
    batch = range(max(1, int(SAMPLE_SECONDS * calls / elapsed)))

    samples: list[float] = []
    deadline = time.perf_counter() + TURN_SECONDS
    while (start := time.perf_counter()) < deadline or not samples:
        for _ in batch:
            run()
        samples.append((time.perf_counter() - start) / len(batch))
    return median(samples)


def settle() -> None:
    """Waits until the last side's workers have stopped spinning."""
    # The kernel charges other threads' time at each tick, so a window must span one.
    window = 0.005
    for _ in range(60):
        before = time.process_time()
        time.sleep(window)
        if time.process_time() - before < window / 10:
            return


def foreign_seconds() -> float:
    """A running total of the time that other processes have taken from our cores, on Linux."""
    if not Path("/proc/stat").exists():
        return 0
    ours, ticks = {f"cpu{core}" for core in os.sched_getaffinity(0)}, 0
    for name, *counts in map(str.split, Path("/proc/stat").read_text().splitlines()):
        if name in ours:
            user, nice, system, _idle, _wait, _irq, _softirq, stolen = map(int, counts[:8])
            ticks += user + nice + system + stolen
    return ticks / os.sysconf("SC_CLK_TCK") - time.process_time()
