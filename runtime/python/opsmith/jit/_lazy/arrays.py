"""What the function gets in place of arrays and NumPy scalars. They stay right after the call."""

from __future__ import annotations

import copy
import dis
import math
import operator
import sys
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from types import CodeType, FunctionType
from typing import Any, TypeVar

import numpy as np

from opsmith._native import Lazy, LazyArray, LazyScalar
from opsmith.jit import _table
from opsmith.jit._lazy.breaks import WRITE
from opsmith.jit._lazy.calls import split

Members = TypeVar("Members", bound=type)

_STORES = ("STORE_SUBSCR", "STORE_SLICE")
_SUBSCRIPT_OPERATOR = 26


def _extends(native: type) -> Callable[[Members], Members]:
    """Gives its members to a native class, which is quicker to instantiate than a subclass."""

    def add(members: Members) -> Members:
        for name, member in vars(members).items():
            if member is None or isinstance(member, FunctionType | property | staticmethod):
                setattr(native, name, member)
        return members

    return add


@_extends(Lazy)
class _Value(Lazy):
    # A memo's key has the address of its function, so `np.add.reduce` must be one object.
    _method_of = staticmethod(lru_cache(maxsize=256)(getattr))

    @property
    def shape(self) -> tuple[int, ...]:
        real = self._real
        return self._form.shape if real is None else real.shape  # type: ignore[no-any-return]

    @shape.setter
    def shape(self, shape: Any) -> None:
        self._read("setting .shape").shape = shape

    @property
    def dtype(self) -> Any:
        real = self._real
        return self._form.dtype if real is None else real.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def itemsize(self) -> Any:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> Any:
        return self.size * self.itemsize

    def _read(self, what: str) -> Any:
        """The real value, for code that keeps no hold on its memory."""
        self._tape.break_graph(f"{what} needs a tensor's values")
        return self._tape.value_of(self)

    def _expose(self, what: str) -> Any:
        self._tape.is_exposed = True
        return self._read(what)

    def _convert(self, what: str, read: Callable[[_Value, str], Any] = _read) -> Any:
        """NumPy converts it in `plain[i] = self` and `plain[self]` too, which are no breaks."""
        caller = sys._getframe(1).f_back
        doing = None if caller is None else _instruction(caller.f_code, caller.f_lasti)
        if doing in _STORES:
            self._tape.pause(WRITE)
        elif doing == "[]" and read is _Value._expose:
            self._tape.pause("this indexes an array that the function did not get as an argument")
        else:
            return read(self, what)
        return self._tape.value_of(self)

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        real = self._convert("conversion to a plain NumPy array", _Value._expose)
        return np.asarray(real, dtype) if copy is None else np.array(real, dtype, copy=copy)

    def __bool__(self) -> bool:
        return bool(self._convert("a branch on data"))

    def __int__(self) -> int:
        return int(self._convert("int()"))

    def __float__(self) -> float:
        return float(self._convert("float()"))

    def __index__(self) -> int:
        # NumPy tries this on any index, so a refusal must not break the graph.
        if self.shape or self.dtype.kind not in "iu":
            stand_in = np.empty((0,) * self.ndim, self.dtype)
            return operator.index(stand_in if isinstance(self, np.ndarray) else stand_in[()])
        return operator.index(self._read("use as a Python integer"))

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        is_in_sight = (args and args[0] is self) or any(
            it is self for it in split(function, args, kwargs)[1]
        )
        if is_in_sight:
            return self._tape.apply(function, args, kwargs)
        # It is in some other container, or is `like=`. NumPy's own code converts what it needs.
        return getattr(function, "__wrapped__", function)(*args, **kwargs)

    def __getitem__(self, key: Any) -> Any:
        return self._tape.apply(operator.getitem, (self, key))

    def __copy__(self) -> Any:
        return self._tape.apply(copy.copy, (self,))

    def __deepcopy__(self, memo: Any) -> Any:
        if self.dtype.hasobject:
            return copy.deepcopy(self._read("deepcopy()"), memo)
        return self.__copy__()


@_extends(LazyArray)
class _Array(_Value):
    __hash__ = None  # type: ignore[assignment]

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of unsized object")
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        if not self.shape:
            raise TypeError("iteration over a 0-d array")
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, key: Any) -> Any:
        part = self._tape.apply(operator.getitem, (self, key))
        return part.copy() if type(key) is int and _is_being_shuffled() else part

    def __setitem__(self, key: Any, value: Any) -> None:
        self._tape.apply(operator.setitem, (self, key, value))

    def __delitem__(self, key: Any) -> None:
        raise ValueError("cannot delete array elements")


@_extends(LazyScalar)
class _Scalar(_Value):
    __iter__ = None

    def __hash__(self) -> int:
        return hash(self._read("hash()"))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(self.dtype.type, name):
            raise AttributeError(f"'numpy.{self.dtype.name}' object has no attribute {name!r}")
        return getattr(self._read(f".{name}"), name)


def _instruction(code: CodeType, offset: int) -> str:
    """Its name, or "[]" for a subscript, which is a binary operator from Python 3.14 on."""
    name = dis.opname[code.co_code[offset]]
    is_subscript = name == "BINARY_OP" and code.co_code[offset + 1] == _SUBSCRIPT_OPERATOR
    return "[]" if is_subscript or name == "BINARY_SUBSCR" else name


def _is_being_shuffled() -> bool:
    """NumPy's `shuffle` swaps the rows of an unknown type as if each were a copy."""
    caller = sys._getframe(1).f_back
    if caller is None or "shuffle" not in caller.f_code.co_names:
        return False
    return _instruction(caller.f_code, caller.f_lasti).startswith(("CALL", "PRECALL"))


def _operator(name: str) -> Any:
    return divmod if name == "divmod" else getattr(operator, f"__{name}__")


def _unary(function: Any) -> Any:
    return lambda self: self._tape.apply(function, (self,))


def _binary(function: Any) -> Any:
    return lambda self, other: self._tape.apply(function, (self, other))


def _reflected(function: Any) -> Any:
    return lambda self, other: self._tape.apply(function, (other, self))


@cache
def _method_caller(name: str) -> Any:
    return lambda value, /, *args, **kwargs: getattr(value, name)(*args, **kwargs)


def _method(name: str) -> Any:
    function = _method_caller(name)
    return lambda self, /, *args, **kwargs: self._tape.apply(function, (self, *args), kwargs)


def _reading(what: str, function: Any, read: Any = _Value._read) -> Any:
    return lambda self, /, *args, **kwargs: function(read(self, what), *args, **kwargs)


def _attribute(name: str, getter: Any) -> property:
    return property(getter, lambda self, value: setattr(self._expose(f".{name}"), name, value))


def _add_operators() -> None:
    for name in _table.OPERATORS:
        if f"__{name}__" not in vars(Lazy):
            setattr(Lazy, f"__{name}__", _binary(_operator(name)))
            setattr(Lazy, f"__r{name}__", _reflected(_operator(name)))
        if name != "divmod":
            setattr(LazyArray, f"__i{name}__", _binary(_operator(f"i{name}")))
    for name in _table.COMPARISONS:
        setattr(Lazy, f"__{name}__", _binary(_operator(name)))
    for name in _table.UNARY_OPERATORS:
        setattr(Lazy, f"__{name}__", _unary(_operator(name)))


def _add_readers() -> None:
    for name, what, function in (
        ("repr", "printing", repr),
        ("str", "printing", str),
        ("format", "printing", format),
        ("complex", "complex()", complex),
        ("round", "round()", round),
        ("floor", "math.floor()", math.floor),
        ("ceil", "math.ceil()", math.ceil),
        ("trunc", "math.trunc()", math.trunc),
        ("contains", "`in`", operator.contains),
        ("reduce_ex", "pickling", _method_caller("__reduce_ex__")),
    ):
        setattr(Lazy, f"__{name}__", _reading(what, function))
    for name in ("item", "tolist", "tobytes", "tofile", "dump", "dumps"):
        setattr(Lazy, name, _reading(f".{name}()", _method_caller(name)))
    LazyArray.__bytes__ = _reading("bytes()", bytes)  # type: ignore[attr-defined]
    for name in ("__dlpack__", "__dlpack_device__"):
        setattr(LazyArray, name, _reading("DLPack", _method_caller(name), _Value._expose))


def _add_the_rest() -> None:
    for name in ("T", "mT", "real", "imag"):
        setattr(Lazy, name, _attribute(name, _unary(operator.attrgetter(name))))
    Lazy.device = "cpu"  # type: ignore[attr-defined]
    Lazy.__array_namespace__ = lambda self, **options: np  # type: ignore[attr-defined]
    for name in dir(np.ndarray):
        if name.startswith("_") or hasattr(Lazy, name):
            continue
        if callable(getattr(np.ndarray, name)):
            setattr(Lazy if hasattr(np.generic, name) else LazyArray, name, _method(name))
        else:
            getter = _reading(f".{name}", operator.attrgetter(name), _Value._expose)
            setattr(LazyArray, name, _attribute(name, getter))


_add_operators()
_add_readers()
_add_the_rest()
