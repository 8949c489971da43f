"""Names and schemas, as the dispatcher and the code that tracers generate can spell them."""

import keyword
import math
import re
import sys
from collections.abc import Iterable, Sequence

from opsmith._signature import Arg, Signature
from opsmith._torch import mode, numbering

_TYPES = {
    "tensor": "Tensor",
    "int": "SymInt",
    "float": "float",
    "bool": "bool",
    "literal": "str",
    "dtype": "ScalarType",
}
# TorchScript's parser reserves these besides Python's keywords.
_RESERVED = {"NoneType", "Ellipsis"}


def identifier(name: str) -> str:
    """`größe` gives `gru00f6u00dfe`, `my-ops` gives `my_ops`, and `class` gives `class_`."""
    name = re.sub(r"[^\x00-\x7f]", lambda letter: f"u{ord(letter[0]):04x}", name)
    name = re.sub(r"\W|^(?=\d)", "_", name)
    return f"{name}_" if keyword.iskeyword(name) or name in _RESERVED else name


def plain(own: Signature, in_place: bool) -> str:
    """The schema that users call: the spec's arguments, with their defaults."""
    defaults = [_default(arg) for arg in own.args]
    required = max((at for at, text in enumerate(defaults) if text is None), default=-1)
    args = [
        f"{ty} {name}"
        if at <= required
        else f"{ty.rstrip('?') + '?' if text == 'None' else ty} {name}={text}"
        for at, (ty, name, text) in enumerate(
            zip(_arg_types(own, in_place), _names(own), defaults, strict=True)
        )
    ]
    return _schema(args, _return_types(own, in_place))


def general(own: Signature, in_place: bool) -> str:
    """The schema that also takes a `Mode`."""
    return _schema(_with_mode(_arg_types(own, in_place), _names(own)), _return_types(own, in_place))


def writing(own: Signature) -> str:
    """The in-place schema that compilers can functionalize, since it returns no destination.

    They pass its arguments by name among their own, so it takes no name from the spec.
    """
    names = [f"arg{position}" for position in range(len(own.args))]
    returns = ["Tensor"] * (len(own.returns) - len(own.inplace))
    return _schema(_with_mode(_arg_types(own, in_place=True), names), returns)


def on_shard(own: Signature) -> str:
    """The general schema, after what says how the batch is split."""
    names = [f"arg{position}" for position in range(len(own.args))]
    args = _with_mode(_arg_types(own, in_place=False), names)
    return _schema([*numbering.SCHEMA, *args], _return_types(own, in_place=False))


def _schema(args: Sequence[str], returns: Sequence[str]) -> str:
    return f"({', '.join(args)}) -> ({', '.join(returns)})"


def _with_mode(types: Sequence[str], names: Sequence[str]) -> list[str]:
    pairs = zip([*types, *mode.SCHEMA.values()], _distinct([*names, *mode.SCHEMA]), strict=True)
    return [f"{ty} {name}" for ty, name in pairs]


def _names(own: Signature) -> list[str]:
    return _distinct(identifier(arg.name) for arg in own.args)


def _distinct(names: Iterable[str]) -> list[str]:
    taken: list[str] = []
    for name in names:
        while name in taken:
            name += "_"
        taken.append(name)
    return taken


def _arg_types(own: Signature, in_place: bool) -> list[str]:
    types = [_TYPES[arg.kind] for arg in own.args]
    for _, at in own.inplace if in_place else ():
        types[at] = f"Tensor(a{at}!)"
    return [ty + "?" * arg.optional for ty, arg in zip(types, own.args, strict=True)]


def _return_types(own: Signature, in_place: bool) -> list[str]:
    """A result that is None is an undefined `Tensor`, as in PyTorch's own backward operators."""
    destinations = dict(own.inplace if in_place else ())
    return [
        f"Tensor(a{destinations[position]}!)" if position in destinations else "Tensor"
        for position in range(len(own.returns))
    ]


def _default(arg: Arg) -> str | None:
    """Where a schema cannot spell a default, None stands for it, unless None is a value too."""
    value = arg.default
    if not arg.has_default:
        return None
    if isinstance(value, str):
        if arg.kind == "literal" and re.fullmatch(r"[\w .+/-]*", value, re.ASCII):
            return f'"{value}"'
    elif not isinstance(value, float) or value == 0 or sys.float_info.min <= abs(value) < math.inf:
        return repr(value)
    return None if arg.optional else "None"
