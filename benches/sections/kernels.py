"""Hand-written kernels: the cost of a call, a scalar kernel's speed, and an update in place."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import ModuleType

import numpy as np
import torch
from plan import Plan, load_library
from tables import duration, progress, ratio, table
from timing import interleave

import opsmith

PROJECT = Path(__file__).resolve().parents[1] / "kernels"
LANGUAGES = {"rust": "Rust", "cpp": "C++"}

Pair = tuple[str, str, Callable[[], object], Callable[[], object]]
"""What is timed, what it is compared with, and the two calls."""


@dataclass
class Row:
    call: str
    peer: str
    seconds: float
    peer_seconds: float


def measure(plan: Plan) -> list[Row]:
    progress("hand-written kernels")
    ops, rows = load_library(PROJECT), []
    for pairs in (small_calls(ops), scalar_loops(ops, plan), appends(ops)):
        for call, peer, ours, theirs in pairs:
            seconds = interleave({"ours": ours, "peer": theirs}, 2 * max(plan.rounds, 1))
            rows.append(Row(call, peer, seconds["ours"], seconds["peer"]))
    return rows


def small_calls(ops: ModuleType) -> Iterator[Pair]:
    values = np.linspace(-1, 1, 16, dtype=np.float32)
    for kind, x in (("NumPy", values), ("PyTorch", torch.tensor(values))):
        generated = partial(ops.generated_muladd, x, x, 2.0)
        for prefix, language in LANGUAGES.items():
            ours = partial(getattr(ops, f"{prefix}_muladd"), x, x, 2.0)
            yield f"{language} `muladd`, 16 elements, {kind}", "its formula", ours, generated


def scalar_loops(ops: ModuleType, plan: Plan) -> Iterator[Pair]:
    threads = opsmith.get_num_threads()
    kernels = [("rust", "muladd"), ("cpp", "muladd"), ("rust", "newton"), ("rust", "kepler")]
    for count in (1 << 16, 1 << 22):
        shape = (3, threads, count // threads)
        a, b, out = np.random.default_rng(0).uniform(0.1, 0.9, shape).astype(np.float32)
        for prefix, function in kernels:
            ours = partial(getattr(ops, f"{prefix}_{function}"), a, b, 2.0)
            loop = partial(ops.plain_loop_, out, a, b, 2.0, function)
            call = f"{LANGUAGES[prefix]} `{function}`, {a.size:,} elements"
            if not np.array_equal(ours(), loop()):
                plan.failures.append(f"{call} differs from its plain loop")
            yield call, "a plain Rust loop", ours, loop


def appends(ops: ModuleType) -> Iterator[Pair]:
    row = np.ones(1024, np.float32)
    large, small = (np.zeros((slots, row.size), np.float32) for slots in (1 << 18, 4))
    ours, peer = (partial(ops.append_, cache, row, 3) for cache in (large, small))
    yield "a 4 kB row into a 1 GB cache, in place", "into a 16 kB cache", ours, peer


def markdown(rows: Sequence[Row]) -> str:
    def line(row: Row) -> list[str]:
        times = duration(row.seconds), duration(row.peer_seconds)
        return [row.call, row.peer, *times, ratio(row.seconds / row.peer_seconds)]

    header = ["call", "peer", "time", "the peer's", "cost"]
    return table("Hand-written kernels", header, map(line, rows), labels=2)
