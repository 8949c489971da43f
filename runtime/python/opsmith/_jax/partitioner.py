"""Splits a custom call between devices, while XLA compiles it.

All that it needs is in the call's attributes. `custom_partitioning` puts an address there, which
keeps a program out of the compile cache and of `jax.export`.
"""

import json
import math
import re
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from jax._src import xla_bridge
from jaxlib import xla_client

from opsmith._jax import SHARDED_TARGET
from opsmith._jax.shard import Shard, Tensor

Factors = list[int | None]
HloSharding: Any = xla_client.HloSharding


def register() -> None:
    add = partial(
        xla_client.register_custom_call_partitioner, SHARDED_TARGET, _keep, _partition, _propagate
    )
    add()
    # A plugin, such as CUDA's, has a compiler of its own.
    xla_bridge.register_plugin_callbacks(add)


def _partition(
    shapes: list[Any], shardings: list[Any], result: Any, result_sharding: Any, config: bytes
) -> tuple[bytes, list[Any], Any]:
    """Gives one device's program, and how it needs the operands and leaves the results."""
    of_operands, of_results, may_fail = _read(config)
    results = _leaves(result)
    result_shardings = [None] * len(results)
    if result_sharding is not None:
        result_shardings = (
            result_sharding.tuple_elements() if result.is_tuple() else [result_sharding]
        )
    grid = _Grid(shapes + results, shardings + result_shardings, of_operands + of_results)

    shard = Shard(config.decode(), list(map(grid.local, shapes, of_operands)))
    if numbering := _read(config, b"numbering"):
        shard.number(*numbering)
    everyone = grid.everyone() if may_fail and grid.factors else None
    values = shard.run(list(map(grid.local, results, of_results)), agreeing=everyone)
    values = [shard.sum(it, grid.groups(own)) for it, own in zip(values, of_results, strict=True)]
    return (
        shard.finish(values).encode(),
        list(map(grid.sharding, of_operands)),
        _result_sharding(grid, result, of_results),
    )


def _propagate(shapes: list[Any], shardings: list[Any], result: Any, config: bytes) -> Any:
    """XLA's older propagation asks this. Shardy reads the call's rule instead."""
    of_operands, of_results, _ = _read(config)
    return _result_sharding(_Grid(shapes, shardings, of_operands), result, of_results)


def _keep(sharding: Any, shape: Any, config: bytes) -> Any:
    return sharding


def _read(config: bytes, name: bytes = b"sharding") -> Any:
    # MLIR escapes the quotes inside a string, so a library's name cannot look like this.
    found = re.findall(rb'\b%b = "([^"]*)"' % name, config)
    return json.loads(found[-1]) if found else None


def _leaves(shape: Any) -> list[Any]:
    return list(shape.tuple_shapes()) if shape.is_tuple() else [shape]


def _result_sharding(grid: "_Grid", result: Any, of_results: list[Factors]) -> Any:
    shardings = list(map(grid.sharding, of_results))
    return HloSharding.tuple_sharding(result, shardings) if result.is_tuple() else shardings[0]


class _Grid:
    """The devices, as an array with an axis for each factor that is split, and one for replicas."""

    def __init__(self, shapes: list[Any], shardings: list[Any], factors: list[Factors]) -> None:
        # For each factor, the part of it that each device holds.
        parts: dict[int, Any] = {}
        # The largest tensor has the first say, as it costs the most to move.
        tensors = zip((shape.dimensions() for shape in shapes), shardings, factors, strict=True)
        for lengths, sharding, own in sorted(tensors, key=lambda it: -math.prod(it[0])):
            if sharding is None or not sharding.is_tiled() or sharding.is_manual():
                continue
            counts = sharding.tile_assignment_dimensions()
            places = np.unravel_index(np.argsort(sharding.tile_assignment_devices()), counts)
            for factor, length, count, place in zip(own, lengths, counts, places, strict=False):
                if factor is None or factor in parts or count == 1 or length % count:
                    continue
                if _are_independent([*parts.values(), place]):
                    parts[factor] = place
        self.factors = list(parts)
        self._counts = {factor: int(place.max()) + 1 for factor, place in parts.items()}
        order = np.lexsort(list(parts.values())[::-1]) if parts else np.zeros(1, np.int64)
        self._devices = order.reshape(*self._counts.values(), -1)

    def local(self, shape: Any, own: Factors) -> Tensor:
        lengths = (
            length // self._count(it) for length, it in zip(shape.dimensions(), own, strict=True)
        )
        return Tensor(tuple(lengths), shape.numpy_dtype().name)

    def sharding(self, own: Factors) -> Any:
        split = self._axes(own)
        if not split:
            return HloSharding.replicate()
        devices = np.moveaxis(self._devices, split, range(len(split)))
        devices = np.ascontiguousarray(devices.reshape(*map(self._count, own), -1), np.int64)
        if devices.shape[-1] == 1:
            return HloSharding.subgroup_with_device_ordering(devices[..., 0].copy())
        replicated = xla_client.OpSharding.Type.REPLICATED
        return HloSharding.subgroup_with_device_ordering(devices, [replicated])

    def everyone(self) -> list[list[int]]:
        return [list(range(self._devices.size))]

    def groups(self, own: Factors) -> list[list[int]]:
        """The sets of devices that differ only in factors which a tensor lacks."""
        kept = [*self._axes(own), len(self.factors)]
        devices = np.moveaxis(self._devices, kept, range(len(kept)))
        groups: list[list[int]] = devices.reshape(
            math.prod(devices.shape[: len(kept)]), -1
        ).tolist()
        return groups

    def _count(self, factor: int | None) -> int:
        return 1 if factor is None else self._counts.get(factor, 1)

    def _axes(self, own: Factors) -> list[int]:
        return [self.factors.index(factor) for factor in own if factor in self._counts]


def _are_independent(places: Sequence[Any]) -> bool:
    """Whether each combination of parts is held by as many devices as any other."""
    counts = [place.max() + 1 for place in places]
    holders = np.bincount(np.ravel_multi_index(places, counts), minlength=math.prod(counts))
    return bool(holders.min() == holders.max())
