"""The symbolic tensor: it acts as a NumPy array, has no data, and records what is done to it."""

from __future__ import annotations

import enum
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from opsmith.jit import _table
from opsmith.jit._errors import TraceError, Untraceable
from opsmith.jit._ir import NUMBER_TYPES, Shape, Value
from opsmith.jit._memory import Storage, store
from opsmith.jit._sizes import product
from opsmith.jit._views import View

if TYPE_CHECKING:
    from opsmith.jit._recorder import Recorder


class Kind(enum.Enum):
    """What the plain call would have in a tensor's place."""

    ARRAY = "an array"
    SCALAR = "a NumPy scalar"
    PYTHON = "a Python number"


class Tensor:
    __slots__ = (
        "_read_from",
        "_value",
        "dtype",
        "is_writeable",
        "kind",
        "known",
        "layout",
        "parent",
        "recorder",
        "shape",
        "storage",
        "view_step",
    )

    def __init__(self, recorder: Recorder, storage: Storage, value: Value, kind: Kind) -> None:
        self.recorder, self.storage, self.kind = recorder, storage, kind
        self.shape, self.dtype = value.shape, value.dtype
        self.layout: tuple[Any, ...] | None = None
        """The strides in elements. None is row-major."""
        self.is_writeable = True
        self.known: Any = None
        """For a Python number, its value if the trace may look at it."""
        self.parent: Tensor | None = None
        self.view_step: View | None = None
        self._value, self._read_from = value, storage.value

    def make_view(self, step: View, shape: Shape, layout: tuple[Any, ...] | None) -> Tensor:
        value = step.read(self.recorder, self.value, shape)
        view = Tensor(self.recorder, self.storage, value, Kind.ARRAY)
        view.parent, view.view_step, view.layout = self, step, layout
        view.is_writeable = self.is_writeable and step.op not in ("broadcast", "diagonal")
        return view

    @property
    def is_view(self) -> bool:
        return self.parent is not None

    @property
    def value(self) -> Value:
        """What it holds now. A view is read again after each write to its storage."""
        self.storage.check_is_current()
        whole, outdated, tensor = self.storage.value, [], self
        while tensor.parent is not None and not (
            tensor._read_from is whole and tensor._value.scope.is_open
        ):
            outdated.append(tensor)
            tensor = tensor.parent
        value = whole if tensor.parent is None else tensor._value
        for view in reversed(outdated):
            assert view.view_step is not None
            value = view.view_step.read(self.recorder, value, view.shape)
            view._value, view._read_from = value, whole
        return value

    def check_is_writeable(self, what: str) -> None:
        if not self.recorder.allows_writes:
            raise TypeError(
                "the tensors of a static graph cannot be changed in place: use x = x + y, or "
                "x = opsmith.static.setitem(x, index, value), which returns a new tensor"
            )
        if not self.is_writeable:
            raise ValueError(f"{what} is read-only")

    def assign(self, value: Value) -> None:
        """Replaces all its elements."""
        tensor = self
        while tensor.parent is not None and tensor.view_step is not None:
            value = tensor.view_step.write(self.recorder, tensor.parent.value, value)
            tensor = tensor.parent
        store(self.recorder, self.storage, value)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        if self.kind is Kind.ARRAY:
            return np.ndarray
        return self.dtype.type if self.kind is Kind.SCALAR else NUMBER_TYPES[self.dtype]

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> Any:
        return product(self.shape)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> Any:
        return self.size * self.itemsize

    @property
    def T(self) -> Any:
        return self.transpose()

    @property
    def mT(self) -> Any:
        return np.matrix_transpose(self)

    @property
    def real(self) -> Tensor:
        return self

    @property
    def device(self) -> str:
        return "cpu"

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of unsized object")
        return int(self.shape[0])

    def __iter__(self) -> Iterator[Any]:
        if not self.shape:
            raise TypeError("iteration over a 0-d array")
        return (self[position] for position in range(len(self)))

    def __getitem__(self, key: Any) -> Any:
        return _table.call(self.recorder, "getitem", self, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        _table.call(self.recorder, "setitem", self, key, value)

    def __contains__(self, value: Any) -> bool:
        return bool((self == value).any())

    def __copy__(self) -> Any:
        return np.copy(self) if self.kind is Kind.ARRAY else self

    def __deepcopy__(self, memo: Any) -> Any:
        return self.__copy__()

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
        return _table.call_ufunc(self.recorder, ufunc, method, inputs, kwargs)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return _table.call(self.recorder, function, *args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(self.__class__, name):
            raise AttributeError(f"{self.__class__.__name__!r} object has no attribute {name!r}")
        if not callable(getattr(self.__class__, name)):
            raise Untraceable(f"the attribute .{name} cannot be traced")
        return lambda *args, **kwargs: _table.call(self.recorder, f".{name}", self, *args, **kwargs)

    def __round__(self, digits: Any = None) -> Any:
        return _table.call(self.recorder, "round", self, digits)

    def __repr__(self) -> str:
        return f"Tensor({self._value.describe()})"

    def __str__(self) -> str:
        if self.recorder.allows_writes and self.recorder.is_recording:
            raise Untraceable("printing needs a tensor's values, which a graph does not have yet")
        return repr(self)

    def __format__(self, spec: str) -> str:
        return str(self)

    def __hash__(self) -> int:
        if self.kind is Kind.ARRAY:
            raise TypeError("unhashable type: 'numpy.ndarray'")
        raise Untraceable("hash() needs a tensor's value, which a graph does not have yet")

    if TYPE_CHECKING:

        def __eq__(self, other: Any) -> Any: ...


def _needs_values(what: str) -> Callable[..., NoReturn]:
    def method(self: Tensor, *args: Any, **kwargs: Any) -> NoReturn:
        if not self.recorder.is_recording:
            raise TraceError("this tensor was left over from a trace, and has no values")
        raise Untraceable(f"{what} needs a tensor's values, which a graph does not have yet")

    return method


def _binary(name: str) -> Callable[[Tensor, Any], Any]:
    def method(self: Tensor, other: Any) -> Any:
        if getattr(type(other), "__array_ufunc__", ...) is None:
            return NotImplemented
        return _table.call_operator(self.recorder, name, self, other)

    return method


def _reflected(name: str) -> Callable[[Tensor, Any], Any]:
    return lambda self, other: _table.call_operator(self.recorder, name, other, self)


def _unary(name: str) -> Callable[[Tensor], Any]:
    return lambda self: _table.call_operator(self.recorder, name, self)


def _in_place(name: str) -> Callable[[Tensor, Any], Any]:
    def method(self: Tensor, other: Any) -> Any:
        if self.kind is not Kind.ARRAY:
            return _table.call_operator(self.recorder, name, self, other)
        return _table.call(self.recorder, _table.OPERATORS[name], self, other, out=(self,))

    return method


for _name in _table.OPERATORS:
    setattr(Tensor, f"__{_name}__", _binary(_name))
    setattr(Tensor, f"__r{_name}__", _reflected(_name))
    if _name != "divmod":
        setattr(Tensor, f"__i{_name}__", _in_place(_name))
for _name in _table.COMPARISONS:
    setattr(Tensor, f"__{_name}__", _binary(_name))
for _name in _table.UNARY_OPERATORS:
    setattr(Tensor, f"__{_name}__", _unary(_name))
for _name, _what in {
    "__bool__": "a branch on data",
    "__int__": "int()",
    "__float__": "float()",
    "__complex__": "complex()",
    "__index__": "use as a Python integer",
    "__array__": "conversion to a NumPy array",
    "__reduce_ex__": "pickling",
    "item": ".item()",
    "tolist": ".tolist()",
}.items():
    setattr(Tensor, _name, _needs_values(_what))
