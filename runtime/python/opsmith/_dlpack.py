"""The library behind a CUDA array that speaks DLPack: its current stream, and its allocator.

The library is the array's `__array_namespace__()`, or else its type's top-level package.
"""

import sys
from contextlib import suppress
from typing import Any

LIBRARIES: dict[type, "Library"] = {}
"""For each type of array that a call has met."""

_LEGACY_STREAM = 1


def register(array: Any) -> None:
    kind = type(array)
    if hasattr(array, "__array_namespace__"):
        namespaces = [array.__array_namespace__()]
    else:
        # A subclass may come from anywhere, so the base that is furthest up decides.
        bases = [base for base in reversed(kind.__mro__) if hasattr(base, "__dlpack__")]
        namespaces = [sys.modules.get(base.__module__.partition(".")[0]) for base in bases]
    for namespace in namespaces:
        if hasattr(namespace, "empty") and hasattr(namespace, "from_dlpack"):
            known = (library for library in LIBRARIES.values() if library.namespace is namespace)
            LIBRARIES[kind] = next(known, None) or Library(namespace)
            return
    raise TypeError(
        f"{kind.__module__}.{kind.__qualname__} is a CUDA array, but its library has no `empty` "
        "and `from_dlpack` to make results with: convert it with cupy.from_dlpack"
    )


class Library:
    def __init__(self, namespace: Any) -> None:
        self.namespace = namespace

    def place_of(self, array: Any) -> "Place":
        return Place(self, array)

    def dtype(self, name: str) -> Any:
        for spelling in (name, f"{name}_"):
            if hasattr(self.namespace, spelling):
                return getattr(self.namespace, spelling)
        # CuPy takes bfloat16 from there, as NumPy does.
        with suppress(ImportError, AttributeError):
            import ml_dtypes

            return getattr(ml_dtypes, name)
        raise TypeError(f"{self.namespace.__name__} has no dtype {name}, which a result needs")

    def holds_integers(self, array: Any) -> bool:
        if hasattr(array.dtype, "kind"):
            return array.dtype.kind in "biu"
        return bool(self.namespace.isdtype(array.dtype, ("bool", "integral")))

    def zeros_like(self, array: Any) -> Any:
        with self.place_of(array):
            return self.namespace.zeros_like(array)


class Place:
    """An array's device. CuPy makes one current in a `with` block. Others take a keyword."""

    def __init__(self, library: Library, array: Any) -> None:
        self._library = library
        self._array = array
        self._device = array.device
        self._is_block = hasattr(self._device, "__enter__")

    def __enter__(self) -> int:
        """Gives the library's current stream there."""
        if self._is_block:
            self._device.__enter__()
        try:
            return _stream_of(self._library.namespace, self._array)
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *_: object) -> None:
        if self._is_block:
            self._device.__exit__(None, None, None)

    def empty(self, shape: tuple[int, ...], dtype: str) -> Any:
        keywords = {} if self._is_block else {"device": self._device}
        return self._library.namespace.empty(shape, dtype=self._library.dtype(dtype), **keywords)


def _stream_of(namespace: Any, array: Any) -> int:
    """No standard call gives it. But a library must name it when it imports an array."""
    probe = _Probe(array)
    with suppress(_Answered):
        namespace.from_dlpack(probe)
    return probe.stream if probe.stream and probe.stream > 0 else _LEGACY_STREAM


class _Answered(BaseException):
    pass


class _Probe:
    def __init__(self, array: Any) -> None:
        self.__dlpack_device__ = array.__dlpack_device__
        self.stream: int | None = None

    def __dlpack__(self, stream: int | None = None, **_: object) -> Any:
        self.stream = stream
        raise _Answered
