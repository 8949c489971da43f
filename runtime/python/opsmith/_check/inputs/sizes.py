"""Chooses sizes and attributes that meet an op's `requires`.

It starts from what is wished for, and mends one broken condition at a time, by moving one name as
little as it can.
"""

import math
from collections.abc import Collection, Sequence
from itertools import combinations
from typing import Any, TypeVar

from numpy.random import Generator

from opsmith._check.inputs.rules import Name, Settings, constants_in, evaluate, names_in
from opsmith._signature import Rule, Signature

Item = TypeVar("Item")

_MOST_MOVES = 30


def solve(
    signature: Signature,
    wished: Settings,
    pinned: Collection[Name],
    further: Sequence[Rule],
    least: int,
    rng: Generator,
) -> Settings | None:
    """Settings near those wished for, which meet `further`, with no size or axis below `least`."""
    settings = dict(wished)
    conditions = [*_conditions(signature, least), *further]

    def broken(trial: Settings) -> list[Rule]:
        return [rule for rule in conditions if not _holds(rule, signature, trial)]

    for _ in range(_MOST_MOVES):
        if not (faults := broken(settings)):
            return settings
        fault = pick(faults, rng)
        if not (free := [name for name in names_in(fault) if name not in pinned]):
            return None
        name = pick(free, rng)
        options = _options(signature, name, settings, wished[name], conditions, least)
        mending = [it for it in options if _holds(fault, signature, settings | {name: it})]
        if mending:
            settings[name] = min(mending[:16], key=lambda it: len(broken(settings | {name: it})))
        else:
            settings[name] = pick(options[:12], rng)
    return None


def pick(items: Sequence[Item], rng: Generator) -> Item:
    return items[int(rng.integers(len(items)))]


def axes_of(signature: Signature) -> list[Rule]:
    """Of all arguments and returns, with the parts of those that are grouped."""
    tensors = [arg.tensor for arg in signature.args] + [it.tensor for it in signature.returns]
    return [axis for tensor in tensors if tensor for axis in tensor.axes + tensor.factors]


def _conditions(signature: Signature, least: int) -> list[Rule]:
    conditions = [condition.rule for condition in signature.requires]
    tensors = [(arg.tensor, None) for arg in signature.args if arg.tensor]
    for tensor, is_present in [*tensors, *((it.tensor, it.condition) for it in signature.returns)]:
        for axis in filter(names_in, tensor.axes + tensor.factors):
            is_long: Rule = {"Compare": ["GreaterEqual", axis, {"Int": least}]}
            if is_present:
                is_long = {"Binary": ["Or", {"Not": is_present}, is_long]}
            conditions.append(is_long)
    return conditions


def _holds(rule: Rule, signature: Signature, settings: Settings) -> bool:
    try:
        return bool(evaluate(rule, signature, settings))
    except TypeError:
        # A condition on an absent attribute is not checked.
        return True
    except ArithmeticError:
        return False


def _options(
    signature: Signature,
    name: Name,
    settings: Settings,
    wished: Any,
    conditions: list[Rule],
    least: int,
) -> list[Any]:
    """The values worth trying, nearest to the wish first."""
    arg = signature.args[name[1]] if name[0] == "Attr" else None
    absent = [None] if arg and arg.optional else []
    if arg and arg.kind not in ("int", "float"):
        return [*{"tensor": [True], "bool": [False, True]}.get(arg.kind, arg.choices), *absent]

    known = [*settings.values(), *(it for rule in conditions for it in constants_in(rule))]
    marks = {it for it in known if type(it) in (int, float) and math.isfinite(it)}
    centre = wished if wished is not None and math.isfinite(wished) else 1
    values: set[Any]
    if arg and arg.kind == "float":
        # Strictly inside the bounds, if it can be, since an op may be singular at one.
        values = {(a + b) / 2 for a, b in combinations(marks, 2)}
        values |= {mark + step for mark in marks for step in (-0.5, 0.5)}
        values |= {mark * factor for mark in marks for factor in (-1, 0.5, 2)}
        inside = sorted(values - marks, key=lambda it: (abs(it - centre), it))
        return [*map(float, inside + sorted(marks)), *absent]
    whole = {int(mark) for mark in marks}
    values = {*range(-4, 66), *range(centre, centre + 66), *(2**power for power in range(13))}
    values |= {mark + step for mark in whole for step in (-1, 0, 1)}
    values |= {it for a in whole for b in whole for it in (a * b, a + b, a - b)}
    values = {it for it in values if arg or it >= least}
    return [*sorted(values, key=lambda it: (it < 1, abs(it - centre), it)), *absent]
