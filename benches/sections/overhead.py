"""The cost of a call on a few elements, beside the framework's own `add`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from plan import Plan, load_library
from tables import duration, ratio, table
from timing import interleave


@dataclass
class Row:
    call: str
    on: str
    seconds: float
    add_seconds: float


def measure(plan: Plan) -> list[Row]:
    ops = load_library(None)
    values = np.linspace(-1, 1, 16, dtype=np.float32)
    kinds: list[tuple[str, Callable[..., Any], Any]] = [
        ("tensors", torch.add, torch.tensor(values)),
        ("tensors that need gradients", torch.add, torch.tensor(values, requires_grad=True)),
        ("NumPy arrays", np.add, values),
    ]
    rows = []
    for kind, add, x in kinds:
        runs = {
            "muladd(a, b, 2.0)": partial(ops.muladd, x, x, 2.0),
            "swiglu(gate, up)": partial(ops.swiglu, x, x),
            "rms_norm(x, weight)": partial(ops.rms_norm, x, x),
        }
        seconds = interleave(runs | {"add": partial(add, x, x)}, 2 * max(plan.rounds, 1))
        rows += [Row(call, kind, seconds[call], seconds["add"]) for call in runs]
    return rows


def markdown(rows: Sequence[Row]) -> str:
    def line(row: Row) -> list[str]:
        times = duration(row.seconds), duration(row.add_seconds)
        return [f"`{row.call}`", row.on, *times, ratio(row.seconds / row.add_seconds)]

    header = ["call", "on", "opsmith", "`torch.add` or `np.add`", "cost"]
    return table("A call on 16 elements", header, map(line, rows), labels=2)
