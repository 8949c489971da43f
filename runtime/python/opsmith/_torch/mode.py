"""What an operator needs to know of a call, besides the op's own arguments."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import torch

from opsmith._signature import Signature

Values = tuple[Any, ...]


class Mode(NamedTuple):
    """These are the last arguments of an operator in its general form."""

    weak: int = 0
    """A bit for each argument whose tensor stands for Python numbers."""
    loops: int = 0
    """How many leading axes of every tensor are mapped over, with one call for each element."""
    wanted: int = -1
    """A bit for each result of a gradient op that is computed."""
    in_float64: bool = False
    """For a gradient op, whether the forward call computed in float64."""


PLAIN = Mode()
SCHEMA = {"weak": "int", "loops": "int", "wanted": "int", "in_float64": "bool"}


def split_call(own: Signature, given: Values) -> tuple[Values, Mode]:
    """All the op's arguments and the mode, from those of its plain or general operator."""
    count = len(own.args)
    if len(given) > count:
        return given[:count], Mode._make(given[count:])
    if len(given) == count and not any(arg is None for arg in given):
        return given, PLAIN
    # The dispatcher leaves out the last arguments where they have their defaults, and None stands
    # for a default that a schema cannot spell.
    args = list(given)
    for at, arg in enumerate(own.args):
        if at >= len(given) or (args[at] is None and not arg.optional):
            is_dtype = arg.kind == "dtype" and arg.default is not None
            args[at : at + 1] = [getattr(torch, arg.default) if is_dtype else arg.default]
    return tuple(args), PLAIN


def bits(flags: Iterable[Any]) -> int:
    return sum(1 << position for position, flag in enumerate(flags) if flag)


def as_tuple(results: Any, count: int) -> Values:
    """An operator gives one result bare, and no results as None."""
    return (results,) if count == 1 else tuple(results or ())


def as_returned(results: Values) -> Any:
    return results if len(results) > 1 else results[0] if results else None
