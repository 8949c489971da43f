"""The functions of Python's own library that can be traced, and what runs in place of each."""

from __future__ import annotations

import collections
import contextlib
import copy
import dataclasses
import functools
import itertools
import math
import operator
import typing
from collections.abc import Callable, Iterator
from functools import partial
from types import BuiltinMethodType, SimpleNamespace
from typing import Any

import numpy as np

from opsmith.jit import _function, _table, marker
from opsmith.jit._errors import Untraceable
from opsmith.jit._full import (
    attributes,
    calls,
    iteration,
    methods,
    natives,
    numbers,
    operators,
    prelude,
    records,
)
from opsmith.jit._full.trace import trace
from opsmith.jit._full.values import Mark, is_constant, is_symbolic, leaves
from opsmith.jit._sizes import is_integer
from opsmith.jit._tensor import Kind, Tensor

Function = Callable[..., Any]

_ANGLES = ("sin", "cos", "tan", "sinh", "cosh", "tanh")
_MATH_IN_NUMPY = {
    **{it: it for it in ("sqrt", "exp", "expm1", "log", "log1p", "log2", "log10", *_ANGLES)},
    **{it: it for it in ("fabs", "hypot", "copysign", "floor", "ceil", "trunc")},
    **{it: it for it in ("isnan", "isinf", "isfinite")},
    **{f"a{it}": f"arc{it}" for it in ("tan2", *_ANGLES)},
    "pow": "power",
}
_ITERABLES_TAKEN = {"chain": None, "product": None, "zip_longest": None, "repeat": 0}
_ITERABLES_TAKEN |= dict.fromkeys(
    ("islice", "pairwise", "cycle", "combinations", "permutations"), 1
)


def find(function: Any) -> Function | None:
    if natives.is_of_math(function) and function is not math.prod:
        return partial(_split, partial(_math, function))
    if type(function) is BuiltinMethodType and function in _CLASS_METHODS:
        return _CLASS_METHODS[function]
    return _table_by_id().get(id(function))


@functools.cache
def _table_by_id() -> dict[int, Function]:
    """Made on first use, since the interpreter's modules import each other."""
    return {
        **{id(it): partial(_split, function) for it, function in _taking_no_choices()},
        **{id(it): function for it, function in _taking_choices()},
    }


def _taking_choices() -> Iterator[tuple[Any, Any]]:
    from opsmith import static

    yield from {
        bool: lambda value=False: operators.truth(value),
        iter: iteration.iterate,
        next: iteration.advance,
        enumerate: iteration.numbered,
        zip: iteration.zipped,
        reversed: iteration.backwards,
        itertools.count: iteration.count,
        tuple: lambda items=(): tuple(operators.items_of(items)),
        list: lambda items=(): _made(operators.items_of(items)),
        set: lambda items=(): _made(set(map(natives.key, operators.items_of(items)))),
        frozenset: lambda items=(): frozenset(map(natives.key, operators.items_of(items))),
        dict: lambda *args, **named: _made(methods.pairs(*args, **named)),
        sorted: lambda items, **how: _made(methods.ordered(operators.items_of(items), **how)),
        slice: slice,
        sum: _sum,
        min: partial(_extreme, min),
        max: partial(_extreme, max),
        setattr: attributes.write,
        object.__setattr__: attributes.write_plainly,
        object.__new__: records.new_object,
        SimpleNamespace.__new__: records.new_object,
        SimpleNamespace.__init__: records.init_namespace,
        tuple.__new__: records.new_tuple,
        type.__call__: records.instantiate,
        copy.deepcopy: records.deep_copy,
        typing.cast: lambda cls, value: value,
        collections.deque: _deque,
        collections.OrderedDict: lambda *args, **named: _made(
            collections.OrderedDict(methods.pairs(*args, **named))
        ),
        collections.defaultdict: lambda factory=None, *args, **named: _made(
            collections.defaultdict(factory, methods.pairs(*args, **named))
        ),
        operator.getitem: operators.get_item,
        operator.setitem: operators.set_item,
        operator.contains: operators.contains,
        operator.truth: operators.truth,
        operator.is_: operators.is_same,
        abs: partial(operators.unary, "abs"),
        divmod: partial(operators.binary, "divmod"),
        pow: _power,
    }.items()
    for function, interpreted in {
        any: prelude.has_any,
        all: prelude.has_all,
        map: prelude.mapped,
        filter: prelude.filtered,
        math.prod: prelude.product,
        functools.reduce: prelude.fold,
        functools.wraps: prelude.wraps,
        itertools.starmap: prelude.star_mapped,
        itertools.accumulate: prelude.accumulated,
        operator.itemgetter: prelude.item_getter,
        operator.attrgetter: prelude.attribute_getter,
        marker.unified: prelude.unchanged,
        marker.not_to_static: prelude.unchanged,
        _function.to_static: prelude.unchanged,
        _function.check_no_breakgraph: prelude.unchanged,
    }.items():
        yield function, partial(_interpret, interpreted)
    for function in (static.setitem, complex, bytes, ord, chr, bin, hex, oct, issubclass):
        yield function, partial(_on_data, function)
    yield collections.Counter, partial(_on_data, collections.Counter)
    for function in (partial, staticmethod, classmethod, property, contextlib.nullcontext):
        yield function, partial(_holding, function)
    yield contextlib.suppress, partial(_holding, contextlib.suppress)
    yield dataclasses.field, partial(_holding, dataclasses.field)
    for function in (collections.namedtuple, typing.NamedTuple):
        yield function, partial(records.new_class, function)
    for name in _table.OPERATORS.keys() - {"divmod"}:
        yield getattr(operator, f"__{name}__"), partial(operators.binary, name)
        yield getattr(operator, f"__i{name}__"), partial(operators.in_place, name)
    for name in _table.COMPARISONS:
        yield getattr(operator, name), partial(operators.compare, name)
    for name in ("neg", "pos", "abs", "invert"):
        yield getattr(operator, name), partial(operators.unary, name)
    for name, count in _ITERABLES_TAKEN.items():
        yield getattr(itertools, name), partial(_of_itertools, getattr(itertools, name), count)
    for cls in (object, BaseException, Exception, ValueError, TypeError, RuntimeError):
        yield cls.__init__, _init_base


def _taking_no_choices() -> Iterator[tuple[Any, Any]]:
    yield from {
        len: operators.length,
        range: iteration.make_range,
        int: partial(_number, int),
        float: partial(_number, float),
        operator.index: numbers.index,
        round: _round,
        isinstance: _is_instance,
        type: _type,
        callable: callable,
        getattr: lambda owner, name, *default: (
            attributes.read_or(owner, name, *default) if default else attributes.read(owner, name)
        ),
        hasattr: lambda owner, name: (
            attributes.read_or(owner, name, Mark.UNBOUND) is not Mark.UNBOUND
        ),
        delattr: attributes.delete,
        vars: lambda owner: attributes.read(owner, "__dict__"),
        object.__getattribute__: attributes.read_plainly,
        super: lambda after, owner: _made(attributes.Super(after, owner)),
        str: partial(_text, str, ("__str__", "__repr__")),
        repr: partial(_text, repr, ("__repr__",)),
        ascii: partial(_text, ascii, ()),
        format: _format,
        copy.copy: records.shallow_copy,
        dataclasses.dataclass: _dataclass,
        dataclasses.replace: records.replace,
        dataclasses.asdict: partial(records.unpacked, True),
        dataclasses.astuple: partial(records.unpacked, False),
        dataclasses.fields: lambda it: dataclasses.fields(it if isinstance(it, type) else type(it)),
        dataclasses.is_dataclass: dataclasses.is_dataclass,
        np.errstate: _error_state,
        np.ndindex: lambda *shape: iteration.Steps(np.ndindex(*natives.key(shape))),
    }.items()


def _split(function: Function, /, *args: Any, **kwargs: Any) -> Any:
    return operators.on_options(lambda *args: function(*args, **kwargs), *args)


def _made(thing: Any) -> Any:
    return trace.journal.made(thing)


def _interpret(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    return calls.call(function, args, kwargs)


def _on_data(function: Function, /, *args: Any, **kwargs: Any) -> Any:
    return natives.call_on_data(function, args, kwargs)


def _holding(cls: Function, /, *args: Any, **kwargs: Any) -> Any:
    """For an object that only keeps its arguments."""
    return _made(cls(*args, **kwargs))


def _deque(iterable: Any = (), maxlen: Any = None) -> Any:
    return _made(collections.deque(operators.items_of(iterable), natives.key(maxlen)))


def _of_itertools(function: Function, count: int | None, /, *args: Any, **kwargs: Any) -> Any:
    sources = [iteration.iterate(it) for it in args[:count]]
    rest = args[len(sources) :]
    items = function(*sources, *(map(natives.key, rest) if count else rest), **kwargs)
    return iteration.Steps(items, sources=sources)


def _from_keys(keys: Any, value: Any = None, /) -> Any:
    return _made(dict.fromkeys(map(natives.key, operators.items_of(keys)), value))


def _from_iterable(iterables: Any, /) -> Any:
    inner = map(iteration.iterate, iteration.iterate(iterables))
    return iteration.Steps(itertools.chain.from_iterable(inner))


_CLASS_METHODS: dict[Any, Function] = {
    dict.fromkeys: _from_keys,
    itertools.chain.from_iterable: _from_iterable,
}


def _init_base(instance: Any, /, *args: Any) -> None:
    if isinstance(instance, BaseException):
        instance.args = args
    elif args:
        raise TypeError("object.__init__() takes exactly one argument")


def _are_constants(args: tuple[Any, ...]) -> bool:
    return all(map(is_constant, leaves(args)))


def _sum(*args: Any, **kwargs: Any) -> Any:
    if not kwargs and _are_constants(args):
        return natives.adopt(sum(*args))
    return calls.call(prelude.total, args, kwargs)


def _extreme(function: Function, /, *args: Any, **kwargs: Any) -> Any:
    items = args[0] if len(args) == 1 and type(args[0]) in (list, tuple) else args
    if not kwargs and _are_constants(args):
        return function(*args)
    if (
        not kwargs
        and (len(items) > 1 or items is not args)
        and all(it.__class__ is int for it in items)
    ):
        return functools.reduce(numbers.greatest if function is max else numbers.least, items)
    return calls.call(prelude.extreme, (function is max, *args), kwargs)


def _power(base: Any, exp: Any, mod: Any = None) -> Any:
    return operators.binary("pow", base, exp) if mod is None else _on_data(pow, base, exp, mod)


def _number(cls: type, /, *args: Any, **kwargs: Any) -> Any:
    if len(args) == 1 and is_symbolic(args[0]):
        return numbers.convert(args[0], cls)
    if args and (method := attributes.special(args[0], f"__{cls.__name__}__")) is not None:
        return calls.call(method)
    return natives.call_on_data(cls, args, kwargs)


def _round(number: Any, ndigits: Any = None) -> Any:
    if type(number) is not Tensor or number.kind is Kind.ARRAY:
        return _on_data(round, number, ndigits)
    if ndigits is None:
        is_float = number.dtype.kind == "f"
        return numbers.convert(numbers.through_numpy(np.rint, number) if is_float else number, int)
    if number.kind is Kind.PYTHON:
        raise Untraceable("round() of a Python number to some digits cannot be traced")
    return np.round(number, ndigits)


def _math(function: Function, /, *args: Any, **kwargs: Any) -> Any:
    name = function.__name__
    if kwargs or name not in _MATH_IN_NUMPY or not any(map(is_symbolic, args)):
        return natives.call_on_data(function, args, kwargs)
    if name == "log" and len(args) == 2:
        return _math(function, args[0]) / _math(function, args[1])
    if name in ("floor", "ceil", "trunc") and (is_integer(args[0]) or args[0].dtype.kind in "iub"):
        return numbers.convert(args[0], int)
    if len(args) != (ufunc := getattr(np, _MATH_IN_NUMPY[name])).nin:
        raise Untraceable(f"math.{name} cannot be traced with {len(args)} arguments")
    result = numbers.through_numpy(ufunc, *args)
    return numbers.convert(result, int) if name in ("floor", "ceil", "trunc") else result


def _is_instance(value: Any, classes: Any, /) -> bool:
    cls = attributes.class_of(value)
    return isinstance(value, classes) if cls is type(value) else issubclass(cls, classes)


def _type(value: Any, /, *others: Any) -> Any:
    if others:
        raise calls.refusal(type)
    return attributes.class_of(value)


def _text(function: Function, hooks: tuple[str, ...], /, *args: Any) -> Any:
    for name in hooks if args else ():
        if (method := attributes.special(args[0], name)) is not None:
            return calls.call(method)
    return natives.call_for_text(function, args)


def _format(value: Any, spec: Any = "", /) -> Any:
    if (method := attributes.special(value, "__format__")) is not None:
        return calls.call(method, (spec,))
    return _text(format, () if spec else ("__str__", "__repr__"), value, spec)


def _dataclass(cls: Any = None, /, **options: Any) -> Any:
    if cls is None:
        return _made(partial(dataclasses.dataclass, **options))
    if not trace.journal.birth(cls):
        raise calls.refusal(dataclasses.dataclass)
    return records.new_class(dataclasses.dataclass, cls, **options)


def _error_state(**actions: Any) -> Any:
    if not all(it in ("ignore", "warn", None) for it in actions.values()):
        raise Untraceable("a graph does not report floating-point errors, so it cannot raise them")
    return _made(np.errstate(**actions))
