"""The same ops, written as well as each rival allows.

A peer may offer several ways to write an op. All are timed, and the fastest stands for the peer.
"""

import importlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

# Saved figures are drawn without PyTorch.
if TYPE_CHECKING:
    from problem import Problem, Side

MODULES = {"eager": "torch_eager", "compile": "torch_compile", "jax": "jax_jit", "numba": "loops"}
TITLES = {"eager": "PyTorch", "compile": "torch.compile", "jax": "jax.jit", "numba": "Numba"}


def sides(peer: str, problem: "Problem") -> Iterator["Side"]:
    """The peer's sides, each named `peer:way`. Only a peer that is asked for is imported."""
    for side in importlib.import_module(f"peers.{MODULES[peer]}").sides(problem):
        side.name = f"{peer}:{side.name}"
        yield side
