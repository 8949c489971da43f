"""The op under test, and the library that holds it."""

import importlib
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

import opsmith
from opsmith._check.arrays import Values, is_float
from opsmith._check.formula import Formula
from opsmith._check.script import Script
from opsmith._gradient import gradient_plan
from opsmith._native import Library, Op, Reference
from opsmith._signature import signature
from opsmith._sources import Specs

KERNEL_ERRORS = (ArithmeticError, IndexError, RuntimeError, ValueError)
"""What a call raises if the values of its arguments do not suit it."""


class Target(NamedTuple):
    """What to test, in a form that can be sent to another process."""

    path: Path
    specs: Specs
    module: str | None
    samples: Path | None
    seed: int
    rtol: float | None

    def load(self) -> ModuleType:
        return importlib.import_module(self.module) if self.module else opsmith.load(self.path)

    def statement(self) -> str:
        """The same, for a script."""
        if self.module:
            return f"import {self.module} as ops"
        return f"ops = opsmith.load({str(self.path)!r})"


class Subject:
    def __init__(
        self,
        target: Target,
        module: ModuleType,
        reference: Reference,
        op: Op,
        announce: Callable[[Script], None],
    ) -> None:
        self.target, self.module, self.op = target, module, op
        self.signature = signature(op)
        self.has_kernel = reference.has_kernel(op.name)
        text = reference.formula(op.name)
        self.formula = None if text is None else Formula(reference, op.name, text)
        self.announce = announce
        """Says what is about to run, in case that ends the process."""
        self._reference = reference

    def gradient(self) -> "Subject | None":
        plan = gradient_plan(self.op)
        return plan and Subject(self.target, self.module, self._reference, plan.op, self.announce)

    def function(self, suffix: str = "") -> Callable[..., Any]:
        function: Callable[..., Any] = getattr(self.module, self.op.name + suffix)
        return function

    def call(self, args: Values) -> Values:
        """Gives a tuple, however many results there are."""
        if self.op.name.startswith("_"):
            return self.op.run(args)[0]
        return as_tuple(self.function()(*args))

    def script(self, args: Values, *lines: str) -> Script:
        if self.op.name.startswith("_") and lines:
            finding = f"op = library_of(ops).op({self.op.name!r})"
            lines = ("from opsmith._check.subject import library_of", finding, *lines)
        return Script(args, self.op.arg_names, lines)

    def pull_back_lines(self, only: int | None = None) -> list[str]:
        """A script's lines that get `gradients`, by the arguments' positions, from `upstream`."""
        if only is None and not self.op.name.startswith("_"):
            found = "opsmith.vjp(op, *args)[1](*upstream)"
            return [f"gradients = dict(zip({self.op.tensor_positions}, {found}))"]
        return [
            "from opsmith._check.subject import native_op, pull_back",
            f"gradients = pull_back(native_op(ops, {self.op.name!r}), args, upstream, only={only})",
        ]

    def result_in(self, results: str, position: int) -> str:
        """A script's expression for one result of a call."""
        return results if len(self.signature.returns) == 1 else f"{results}[{position}]"

    def random(self, purpose: str) -> np.random.Generator:
        """Its numbers do not depend on which other ops and checks are run."""
        own = zlib.crc32(f"{self.op.name} {purpose}".encode())
        return np.random.default_rng([self.target.seed, own])


def library_of(module: ModuleType) -> Library:
    # A package with Python files of its own has its ops in a module below it. It may also import
    # another library's ops, so those come last.
    homes = [getattr(value, "__globals__", {}) for value in vars(module).values()]
    homes.sort(key=lambda home: not home.get("__name__", "").startswith(f"{module.__name__}."))
    for names in (vars(module), *homes):
        for value in names.values():
            if isinstance(value, Library):
                return value
    raise LookupError(f"{module.__name__} holds no ops that opsmith built")


def native_op(module: ModuleType, name: str) -> Op:
    function: Any = library_of(module).op(name)
    op: Op = function.__self__
    return op


def gradient_args(op: Op, args: Sequence[Any], upstream: Sequence[Any]) -> tuple[Values, bool]:
    """What the gradient op is called with, and whether it computes in float64."""
    plan = gradient_plan(op)
    assert plan is not None
    results, in_float64 = op.run(tuple(args))
    upstream = list(upstream)
    for at in plan.required:
        if upstream[at] is None and results[at] is not None:
            upstream[at] = np.zeros_like(results[at])
    values = (*args, *results, *upstream)
    return tuple(values[at] for at in plan.sources), in_float64


def pull_back(
    op: Op, args: Sequence[Any], upstream: Sequence[Any], only: int | None = None
) -> Values:
    """A gradient or None for each argument. Unlike `vjp`, it takes gradient ops too."""
    plan = gradient_plan(op)
    assert plan is not None
    operands, in_float64 = gradient_args(op, args, upstream)
    wanted = [is_float(args[at]) and only in (None, at) for at in plan.targets]
    found = dict(zip(plan.targets, plan.op.run(operands, (in_float64, wanted))[0], strict=True))
    return tuple(map(found.get, range(len(args))))


def as_tuple(results: Any) -> Values:
    return tuple(results) if isinstance(results, tuple | list) else (results,)
