"""Describes a function's arguments and result as JSON, which is a saved graph's metadata.

A *form* describes one value. It is a dict with a `kind`, and a container's also has `items`.
"""

import inspect
from collections.abc import Iterator
from typing import Any

import numpy as np

from opsmith.jit._containers import Layout, Tree, flatten, is_named_tuple
from opsmith.jit._errors import TraceError
from opsmith.jit._full.exporting import Constant, Export, Input, Output

Form = dict[str, Any]


class Unsavable(TraceError):
    """A value that is neither data nor a container of data."""


def describe(exported: Export, signature: inspect.Signature) -> dict[str, Any]:
    assert exported.arguments is not None
    leaves, parameters = iter(exported.argument_leaves), []
    for name, tree in zip(exported.parameters, exported.arguments.children, strict=True):
        own = [next(leaves) for _ in range(_leaf_count(tree))]
        is_fixed = all(type(it) is Constant for it in own)
        try:
            form = _form(tree, iter(own))
        except Unsavable:
            if is_fixed:
                # An object, such as a model, is part of the graph, as `self` is.
                continue
            raise
        parameter = signature.parameters[name]
        has_default = parameter.default is not parameter.empty
        is_optional = is_fixed and (not has_default or has_form(parameter.default, form))
        kind = parameter.kind.name.lower()
        parameters.append({"name": name, "kind": kind, "optional": is_optional, "form": form})
    return {
        "parameters": parameters,
        "result": _form(exported.results, iter(exported.result_leaves)),
        "row_major": exported.program.depends_on_layout,
    }


def has_form(value: Any, form: Form) -> bool:
    """Whether it is the fixed value that the form describes."""
    leaves, tree = flatten(value)
    try:
        # As text, True is not 1.
        return repr(_form(tree, map(Constant, leaves))) == repr(form)
    except Unsavable:
        return False


def constant_of(form: Form) -> Any:
    match form["kind"], form["value"]:
        case "constant", {"float": text}:
            return float(text)
        case "constant", (None | int() | str()) as value:
            return value
        case "scalar", value:
            return _DTYPES[form["dtype"]].type(constant_of(value))
        case "dtype", name:
            return _DTYPES[name]
        case "type", str(name):
            return _PYTHON_TYPES.get(name) or _DTYPES[name.removeprefix("numpy.")].type
    raise ValueError(f"{form} is no constant")


_PYTHON_TYPES = {it.__name__: it for it in (bool, int, float)}
_DTYPES = {it.name: np.dtype(it.name) for it in map(np.dtype, "?bBhHiIqQefd")}


def _leaf_count(tree: Tree) -> int:
    return 1 if tree is None else sum(map(_leaf_count, tree.children))


def _form(tree: Tree, leaves: Iterator[Input | Output | Constant]) -> Form:
    if tree is not None:
        items = [_form(child, leaves) for child in tree.children]
        return _container(tree.layout) | {"items": items}
    leaf = next(leaves)
    if isinstance(leaf, Constant):
        return _constant(leaf.value)
    return {"kind": "input" if isinstance(leaf, Input) else "output", "position": leaf.position}


def _container(layout: Layout) -> Form:
    cls: Any = layout.type
    if is_named_tuple(cls):
        return {"kind": "named_tuple", "name": cls.__name__, "fields": list(cls._fields)}
    if layout.keys is None:
        return {"kind": cls.__name__}
    if issubclass(cls, dict):
        keys = map(flatten, layout.keys)
        return {"kind": "dict", "keys": [_form(tree, map(Constant, its)) for its, tree in keys]}
    return {"kind": "dataclass", "name": cls.__name__, "fields": list(layout.keys)}


def _constant(value: Any) -> Form:
    if value is None or type(value) in (bool, int, str):
        return {"kind": "constant", "value": value}
    if type(value) is float:
        return {"kind": "constant", "value": {"float": repr(value)}}
    if isinstance(value, np.generic) and value.dtype.name in _DTYPES:
        return {"kind": "scalar", "dtype": value.dtype.name, "value": _constant(value.item())}
    if isinstance(value, np.dtype) and value.isnative and value.name in _DTYPES:
        return {"kind": "dtype", "value": value.name}
    if any(value is it for it in _PYTHON_TYPES.values()):
        return {"kind": "type", "value": value.__name__}
    if any(value is it.type for it in _DTYPES.values()):
        return {"kind": "type", "value": f"numpy.{np.dtype(value).name}"}
    raise Unsavable(f"a saved graph cannot take or return a {type(value).__name__}")
