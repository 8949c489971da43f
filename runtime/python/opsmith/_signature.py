"""An op's signature, as Python data. It mirrors the crate `opsmith-signature`."""

import json
import struct
from functools import cache
from typing import Any, Literal, NamedTuple

from opsmith._native import Op

Rule = dict[str, Any]
"""An expression in sizes and attributes, such as `{"Binary": ["Mul", {"Int": 2}, {"Size": 0}]}`."""


def signature(op: Op) -> "Signature":
    return _parse(op.signature_json)


class TensorType(NamedTuple):
    dtypes: tuple[str, ...]
    """Those of its type variable, its one fixed dtype, or the two compute types."""
    type_var: str | None
    batched: bool
    axes: tuple[Rule, ...]
    """The core axes."""
    factors: tuple[Rule, ...]
    """The parts of those that are written `(groups, per)`."""

    @property
    def is_float(self) -> bool:
        return "float" in self.dtypes[0]


class Arg(NamedTuple):
    name: str
    kind: Literal["tensor", "int", "float", "bool", "literal", "dtype"]
    tensor: TensorType | None
    choices: tuple[str, ...]
    """A `Literal`'s strings, or the names of the dtypes that a `dtype` attribute may be."""
    optional: bool
    has_default: bool
    default: Any


class Return(NamedTuple):
    name: str
    tensor: TensorType
    """For `like(x)`, the type of `x`. For an axis `k <= n`, the bound."""
    like: int | None
    found_axes: tuple[int, ...]
    """The core axes whose size a kernel finds from the data."""
    found_names: tuple[str, ...]
    """The name of each of those. One name is one size."""
    condition: Rule | None
    """Where it is false, the return is None."""


class Solve(NamedTuple):
    """Finds a size from a core axis of an argument, whose length is `scale * size + offset`."""

    size: int
    arg: int
    axis: int
    scale: Rule
    offset: Rule


class Condition(NamedTuple):
    rule: Rule
    text: str


class Signature(NamedTuple):
    name: str
    doc: str | None
    sizes: tuple[str, ...]
    args: tuple[Arg, ...]
    returns: tuple[Return, ...]
    solve: tuple[Solve, ...]
    requires: tuple[Condition, ...]
    grad_order: int
    inplace: tuple[tuple[int, int], ...]
    """Each pair is the position of a return, and of the argument that it is written into."""
    unified: bool
    skip_transform: tuple[int, ...]
    may_fail: bool
    """Whether a call whose shapes and dtypes fit can still raise."""
    has_derived_gradient: bool
    reads_batch_index: bool
    deciding: frozenset[int]
    """The attributes whose numbers decide whether a return is None."""


@cache
def _parse(text: str) -> Signature:
    data = json.loads(text)
    type_vars = data["type_vars"]
    return Signature(
        name=data["name"],
        doc=data["doc"],
        sizes=tuple(data["sizes"]),
        args=tuple(_arg(arg, type_vars) for arg in data["args"]),
        returns=tuple(_return(result, type_vars) for result in data["returns"]),
        solve=tuple(Solve(**step) for step in data["solve"]),
        requires=tuple(Condition(**condition) for condition in data["requires"]),
        grad_order=data["grad_order"],
        inplace=tuple((result, arg) for result, arg in data["inplace"]),
        unified=data["unified"],
        skip_transform=tuple(data["skip_transform"]),
        may_fail=data["may_fail"],
        has_derived_gradient=bool(data["gradient"] and data["gradient"]["derived"]),
        reads_batch_index=data.get("reads_batch_index", False),
        deciding=frozenset(_attributes_in([it.get("condition") for it in data["returns"]])),
    )


def _attributes_in(data: Any) -> list[int]:
    match data:
        case {"Attr": position}:
            return [position]
        case dict():
            return _attributes_in(list(data.values()))
        case list():
            return [position for part in data for position in _attributes_in(part)]
    return []


def _arg(data: dict[str, Any], type_vars: list[Any]) -> Arg:
    kind, details = _variant(data["ty"])
    choices = tuple(details) if kind == "Literal" else ()
    if kind == "DType":
        choices = tuple(type_vars[details]["dtypes"])
    match data["default"]:
        case {"FloatBits": bits}:
            default: Any = float_from_bits(bits)
        case {"Choice": position}:
            default = choices[position]
        case other:
            default = None if other is None else _variant(other)[1]
    tensor = _tensor(details, type_vars) if kind == "Tensor" else None
    has_default = data["default"] is not None
    return Arg(data["name"], kind.lower(), tensor, choices, data["optional"], has_default, default)


def _return(data: dict[str, Any], type_vars: list[Any]) -> Return:
    found = tuple(axis for axis, _ in data["found_axes"])
    names = tuple(name for _, name in data["found_axes"])
    tensor, condition = _tensor(data["ty"], type_vars), data.get("condition", {}).get("rule")
    return Return(data["name"], tensor, data["like"], found, names, condition)


def _tensor(data: dict[str, Any], type_vars: list[Any]) -> TensorType:
    name = None
    match data["element"]:
        case {"Var": position}:
            name, dtypes = type_vars[position]["name"], type_vars[position]["dtypes"]
        case {"Fixed": dtype}:
            dtypes = [dtype]
        case _:
            dtypes = ["float32", "float64"]
    factors = tuple(factor for _, parts in data.get("groups", ()) for factor in parts)
    return TensorType(tuple(dtypes), name, data["batched"], tuple(data["axes"]), factors)


def _variant(value: Any) -> tuple[Any, Any]:
    """The name and contents of a Rust enum's variant."""
    return (value, None) if isinstance(value, str) else next(iter(value.items()))


def float_from_bits(bits: int) -> float:
    value: float = struct.unpack("<d", struct.pack("<Q", bits))[0]
    return value
