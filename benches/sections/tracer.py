"""The tracer: a fused chain on large arrays, the cost of a call, and the time to trace."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numexpr
import numpy as np
from plan import Plan
from tables import duration, progress, ratio, table
from timing import interleave

import opsmith
from opsmith import jit

MODES = {"default": False, "full graph": True}
LARGE, TINY = 4_000_000, 16


@dataclass
class Row:
    what: str
    seconds: dict[str, float]


def arithmetic(x: Any, y: Any) -> Any:
    return ((x * 2 + y) * x - 3) / (y * y + 1) * 0.5 + x - y


def with_functions(x: Any, y: Any) -> Any:
    return np.tanh(x * 2 + y) * np.exp(-x) + np.sqrt(y * y + 1)


def repeated(x: Any, pairs: int) -> Any:
    for _ in range(pairs):
        x = x * 0.5 + 1
    return x


# Ten steps each, with the same expression for numexpr.
CHAINS = {
    arithmetic: "((x * 2 + y) * x - 3) / (y * y + 1) * half + x - y",
    with_functions: "tanh(x * 2 + y) * exp(-x) + sqrt(y * y + 1)",
}


def measure(plan: Plan) -> list[Row]:
    progress("the tracer")
    numexpr.set_num_threads(opsmith.get_num_threads())
    rows = []
    for what, sides in (*chains(), *small_calls()):
        expected = sides["NumPy"]()
        for name, run in sides.items():
            if not np.allclose(run(), expected, rtol=1e-5, atol=1e-5):
                plan.failures.append(f"{what}: {name} differs from NumPy")
        rows.append(Row(what, interleave(sides, 2 * max(plan.rounds, 1))))
    return rows + [first_call(nodes) for nodes in (100, 1_000, 10_000)]


def sides_of(function: Callable[..., Any], *args: Any) -> dict[str, Callable[[], Any]]:
    traced = {mode: jit.to_static(function, full_graph=full) for mode, full in MODES.items()}
    return {name: partial(it, *args) for name, it in {"NumPy": function, **traced}.items()}


def chains() -> Iterator[tuple[str, dict[str, Callable[[], Any]]]]:
    for dtype in (np.float32, np.float64):
        x, y = np.random.default_rng(0).uniform(-1, 1, (2, LARGE)).astype(dtype)
        for function, text in CHAINS.items():
            peer = partial(numexpr.evaluate, text, {"x": x, "y": y, "half": dtype(0.5)})
            what = f"`{function.__name__}`, {LARGE:,} {dtype.__name__}"
            yield what, {**sides_of(function, x, y), "numexpr": peer}


def small_calls() -> Iterator[tuple[str, dict[str, Callable[[], Any]]]]:
    x, y = np.random.default_rng(0).uniform(-1, 1, (2, TINY)).astype(np.float32)
    for function in CHAINS:
        yield f"`{function.__name__}`, {TINY} float32", sides_of(function, x, y)
    for nodes in (2, 100):
        yield f"{nodes} nodes, {TINY} float32", sides_of(repeated, x, nodes // 2)


def first_call(nodes: int) -> Row:
    seconds: dict[str, float] = {}
    for _ in range(3):
        for name, run in sides_of(repeated, np.ones(TINY, np.float32), nodes // 2).items():
            start = time.perf_counter()
            run()
            seconds[name] = min(time.perf_counter() - start, seconds.get(name, np.inf))
    return Row(f"the first call, {nodes:,} nodes", seconds)


def markdown(rows: Sequence[Row]) -> str:
    sides = ["NumPy", "numexpr", *MODES]

    def line(row: Row) -> list[str]:
        gains = (ratio(row.seconds["NumPy"] / row.seconds[mode]) for mode in MODES)
        return [row.what, *(duration(row.seconds.get(name)) for name in sides), *gains]

    header = ["call", *sides, *(f"speed-up, {mode}" for mode in MODES)]
    return table("The tracer", header, map(line, rows))
