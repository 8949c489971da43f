"""What one run measures."""

import importlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from workloads import WORKLOADS


@dataclass
class Plan:
    ops: Sequence[str]
    sizes: Sequence[str]
    dtypes: Sequence[str]
    passes: Sequence[str]
    peers: Sequence[str]
    spec: Path | None
    rounds: int
    peers_only: bool
    failures: list[str] = field(default_factory=list)

    def library(self) -> ModuleType:
        return load_library(self.spec)

    def op(self, name: str) -> Callable[..., Any]:
        function: Callable[..., Any] = getattr(self.library(), name)
        return function

    def passes_of(self, op: str) -> list[str]:
        return [p for p in self.passes if p == "forward" or WORKLOADS[op].differentiable]


@cache
def load_library(spec: Path | None) -> ModuleType:
    if spec is None:
        return importlib.import_module("opsmith.ops")
    library: ModuleType = importlib.import_module("opsmith").load(spec)
    return library
