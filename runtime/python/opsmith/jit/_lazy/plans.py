"""Makes a graph of the steps that were pending, and finds it again by their structure."""

from __future__ import annotations

import threading
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from opsmith.jit._lazy.forms import Role, declare
from opsmith.jit._lazy.sizing import Sizing
from opsmith.jit._lazy.steps import Step
from opsmith.jit._program import Program
from opsmith.jit._recorder import Recorder

_MOST_PLANS = 1024
_MOST_KIN = 8
_MOST_STEPS = 1 << 16


class Batch(NamedTuple):
    """What a tape gives up."""

    structure: bytes
    steps: list[Step]
    inputs: list[Any]
    live: list[Any]
    """The lazy values that something still refers to."""

    def record(self) -> Plan:
        recorder = Recorder(is_exact=True)
        values: list[Any] = []
        symbols: dict[int, Any] = {}
        sources: list[int] = []
        with recorder:
            for step, slots in self._wiring():
                for form, slot in zip(step.forms, slots, strict=True):
                    if slot < 0 and slot not in symbols:
                        symbols[slot] = declare(recorder, form, self.inputs[~slot])
                        sources += [] if form is Role.CONSTANT else [~slot]
                values += step.pattern.new_values(
                    [symbols[it] if it < 0 else values[it] for it in slots]
                )
            program = recorder.finish([values[slot] for slot in self._live_slots()])
        sizing = Sizing(recorder, {~slot: symbol for slot, symbol in symbols.items()})
        return Plan(
            program, tuple(sources[it] for it in program.positions), sizing, len(self.steps)
        )

    def family(self) -> Hashable:
        """The structure, with no sizes."""
        return *((step.pattern, *slots) for step, slots in self._wiring()), *self._live_slots()

    def run_plainly(self) -> None:
        """Lets NumPy do the steps. If one raises, the results before it still get their values."""
        values: list[Any] = []
        try:
            with np.errstate(all="ignore"):
                for step, slots in self._wiring():
                    operands = [self.inputs[~it] if it < 0 else values[it] for it in slots]
                    values += step.pattern.new_values(operands)
        finally:
            for lazy, slot in zip(self.live, self._live_slots(), strict=True):
                if slot < len(values):
                    lazy._resolve(values[slot])

    def _wiring(self) -> Iterator[tuple[Step, list[int]]]:
        """Each step, with its operands' slots. The input at `k` has the slot `~k`."""
        words, end = memoryview(self.structure).cast("q").tolist(), 0
        for step in self.steps:
            start, end = end + 1, end + 1 + len(step.forms)
            yield step, words[start:end]

    def _live_slots(self) -> list[int]:
        words = memoryview(self.structure).cast("q")
        return words[len(words) - len(self.live) :].tolist()


class Plan(NamedTuple):
    program: Program
    positions: tuple[int, ...]
    """Of the batch's inputs that the program takes."""
    sizing: Sizing
    step_count: int

    def run(self, inputs: Sequence[Any]) -> list[Any]:
        return self.program.run([inputs[position] for position in self.positions])


class Plans:
    """Those of one function. Structures that differ only in their sizes share one graph."""

    def __init__(self) -> None:
        self.trace_count = 0
        self.direct: dict[bytes, tuple[Any, tuple[int, ...]]] = {}
        """The graph and positions of each plan that the native tape can run by itself."""
        self.histories: dict[int, Any] = {}
        """What is recorded of the marked functions that it calls, by their ids."""
        self._plans: dict[bytes, Plan] = {}
        self._families: dict[Hashable, tuple[Plan, ...]] = {}
        self._step_count = 0
        self._graphs: dict[str, Any] = {}
        self._lock = threading.RLock()

    def find(self, structure: bytes) -> Plan | None:
        return self._plans.get(structure)

    def add(self, batch: Batch, counts: bool) -> tuple[Plan, bool]:
        """Also says whether the graph is new, which with `counts` is one more trace."""
        family = batch.family()
        kin = self._families.get(family, ())
        found = next((it for it in kin if it.sizing.measure(batch.inputs) is not None), None)
        plan = found or batch.record()
        with self._lock:
            program = plan.program
            is_new = found is None and program.text not in self._graphs
            program.native = self._graphs.pop(program.text, None) or program.native
            self._graphs[program.text] = program.native
            self.trace_count += is_new and counts
            self._families.pop(family, None)
            self._families[family] = kin if found else (plan, *kin[: _MOST_KIN - 1])
            if batch.structure not in self._plans:
                self._plans[batch.structure] = plan
                self._step_count += plan.step_count
                if program.is_direct and not program.constants:
                    self.direct[batch.structure] = program.native, plan.positions
            self._evict()
        return plan, is_new

    def count_first_call(self) -> None:
        """A function that only takes views, or writes, has the empty graph."""
        with self._lock:
            self.trace_count = self.trace_count or 1

    def _evict(self) -> None:
        while len(self._plans) > _MOST_PLANS or self._step_count > _MOST_STEPS:
            oldest = next(iter(self._plans))
            self._step_count -= self._plans.pop(oldest).step_count
            self.direct.pop(oldest, None)
        trim(self._graphs, len(self._plans))
        trim(self._families, len(self._plans))


def trim(cache: dict[Any, Any], most: int) -> None:
    """Drops the oldest entries."""
    while len(cache) > most:
        del cache[next(iter(cache))]
