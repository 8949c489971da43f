"""Ops as JAX primitives. A call starts in `function.py`.

This module does only what a deserialised program needs, and starts no backend.
"""

from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import jax

from opsmith import _native

if TYPE_CHECKING:
    from opsmith._frameworks import Export

OLDEST_JAX = (0, 10)

# Exported programs hold these names, hence the version.
TARGET = "opsmith_v0"
SHARDED_TARGET = "opsmith_v0_sharded"
RAISE_TARGET = "opsmith_v0_raise"


def register(exports: Sequence["Export"]) -> None:
    """Lets compiled programs find these ops and their gradients."""
    # This runs as part of an import, which a JAX that no op will meet must not fail.
    if jax.__version_info__ < OLDEST_JAX:
        return
    register_targets()
    for export in exports:
        op = export.op
        _native.xla_name(op)
        for _ in range(op.grad_order):
            if gradient := op.gradient():
                op = gradient[0]
                _native.xla_name(op)


@cache
def register_targets() -> None:
    if jax.__version_info__ < OLDEST_JAX:
        oldest = ".".join(map(str, OLDEST_JAX))
        raise ImportError(f"opsmith needs JAX {oldest} or later, but this is {jax.__version__}")
    from opsmith._jax import partitioner

    on_cpu, on_cuda, raise_ticket = _native.xla_handlers()
    for name in TARGET, SHARDED_TARGET:
        jax.ffi.register_ffi_target(name, on_cpu, platform="cpu")
        # JAX keeps this until its CUDA plugin starts, if it has one.
        jax.ffi.register_ffi_target(name, on_cuda, platform="CUDA")
    jax.ffi.register_ffi_target(RAISE_TARGET, raise_ticket, platform="cpu")
    partitioner.register()
    _allow_export()


def _allow_export() -> None:
    """`jax.export` takes only custom calls that cannot change their meaning. Ours name their spec.

    JAX has no public list of those. If this one moves, its own error says how to lift the check.
    """
    try:
        from jax._src.export import _export
    except ImportError:
        return
    allowed: Any = getattr(_export, "_CUSTOM_CALL_TARGETS_GUARANTEED_STABLE", set())
    allowed.update((TARGET, SHARDED_TARGET))
