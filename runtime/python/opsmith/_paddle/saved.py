"""Registers the nodes of a saved graph, just before Paddle reads it.

To register all ops on import would take a C++ compiler, which dynamic mode must not need.
"""

import os
import re
from collections.abc import Callable, Sequence
from functools import wraps
from pathlib import Path
from typing import Any

import paddle

from opsmith._native import Op
from opsmith._paddle import nodes

_USE = re.compile(rf'\.({nodes.NAME.pattern})"')
_ops: list[Op] = []


def add_library(ops: Sequence[Op]) -> None:
    _ops.extend(ops)


def watch_loaders() -> None:
    core = paddle.framework.core
    deserialize = core.deserialize_pir_program

    @wraps(deserialize)
    def register_and_deserialize(file_path: Any, *args: Any, **kwargs: Any) -> Any:
        _register_nodes(file_path)
        return deserialize(file_path, *args, **kwargs)

    core.deserialize_pir_program = register_and_deserialize
    # A predictor reads its graph in C++.
    for name in ("__init__", "set_model", "set_prog_file"):
        setattr(core.AnalysisConfig, name, _then_register(getattr(core.AnalysisConfig, name)))


def _then_register(method: Callable[..., None]) -> Callable[..., None]:
    @wraps(method)
    def wrapper(config: Any, *args: Any, **kwargs: Any) -> None:
        method(config, *args, **kwargs)
        _register_nodes(config.prog_file())

    return wrapper


def _register_nodes(path: Any) -> None:
    # Paddle has its own errors for a file that is missing or damaged.
    if not os.path.isfile(path):
        return
    text = Path(path).read_bytes().decode("ascii", "replace")
    for name, stem, *_ in dict.fromkeys(_USE.findall(text)):
        if name not in nodes.registered:
            nodes.register(name, _op_of(stem, path))


def _op_of(stem: str, path: Any) -> Op:
    stems = {nodes.stem(op): op for op in _ops}
    if stem in stems:
        return stems[stem]
    label = stem.rpartition("_")[0]
    if any(known.rpartition("_")[0] == label for known in stems):
        advice = "was built from another spec or library than those that are loaded now"
    else:
        advice = "is in no library that is loaded: import or load that library first"
    raise RuntimeError(f"{path} uses the op {label.removeprefix('opsmith_')}, which {advice}")
