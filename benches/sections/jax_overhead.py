"""The cost of a call on a few elements in JAX, beside its own `add` and `multiply`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from plan import Plan, load_library
from tables import duration, ratio, table
from timing import interleave

Function = Callable[..., Any]


@dataclass
class Row:
    call: str
    mode: str
    seconds: float
    peer: str
    peer_seconds: float


def measure(plan: Plan) -> list[Row]:
    ops = load_library(None)
    x, y = jnp.linspace(-1, 1, 16), jnp.linspace(1, 2, 16)
    calls: dict[str, Function] = {
        "muladd(a, b, 2.0)": lambda a, b: ops.muladd(a, b, 2.0),
        "swiglu(gate, up)": ops.swiglu,
        "rms_norm(x, weight)": ops.rms_norm,
    }

    def forward(function: Function) -> Function:
        return lambda: function(x, y).block_until_ready()

    def compiled(function: Function) -> Function:
        return forward(jax.jit(function))

    def trained(function: Function) -> Function:
        step = jax.jit(jax.value_and_grad(lambda a, b: function(a, b).sum(), (0, 1)))
        return lambda: step(x, y)[0].block_until_ready()

    rows = []
    for mode, prepare, peer in [
        ("forward, under `jit`", compiled, "add"),
        ("forward and backward, under `jit`", trained, "multiply"),
        ("forward, without `jit`", forward, "add"),
    ]:
        functions = calls | {peer: getattr(jnp, peer)}
        runs = {name: prepare(function) for name, function in functions.items()}
        for run in runs.values():
            run()
        seconds = interleave(runs, 2 * max(plan.rounds, 1))
        rows += [Row(call, mode, seconds[call], peer, seconds[peer]) for call in calls]
    return rows


def markdown(rows: Sequence[Row]) -> str:
    def line(row: Row) -> list[str]:
        times = duration(row.seconds), duration(row.peer_seconds)
        cost = ratio(row.seconds / row.peer_seconds)
        return [f"`{row.call}`", row.mode, f"`jnp.{row.peer}`", *times, cost]

    header = ["call", "mode", "peer", "opsmith", "the peer", "cost"]
    return table("A call on 16 elements in JAX", header, map(line, rows), labels=3)
