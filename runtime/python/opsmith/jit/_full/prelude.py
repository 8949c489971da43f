"""Built-in functions in Python. They are interpreted, so their tests and loops can become nodes."""

from typing import Any

_NOTHING: Any = object()


def total(iterable: Any, /, start: Any = 0) -> Any:
    for item in iterable:
        start = start + item
    return start


def product(iterable: Any, /, *, start: Any = 1) -> Any:
    for item in iterable:
        start = start * item
    return start


def has_any(iterable: Any, /) -> bool:
    for item in iterable:  # noqa: SIM110
        if item:
            return True
    return False


def has_all(iterable: Any, /) -> bool:
    for item in iterable:  # noqa: SIM110
        if not item:
            return False
    return True


def contains(container: Any, wanted: Any) -> bool:
    for item in container:
        if (not isinstance(item, int | float) and item is wanted) or item == wanted:
            return True
    return False


def extreme(is_max: bool, /, *args: Any, key: Any = None, default: Any = _NOTHING) -> Any:
    items = iter(args[0] if len(args) == 1 else args)
    best = next(items, _NOTHING)
    if best is _NOTHING:
        if default is _NOTHING:
            raise ValueError("the sequence is empty")
        return default
    record = best if key is None else key(best)
    for item in items:
        score = item if key is None else key(item)
        if score > record if is_max else score < record:
            best, record = item, score
    return best


def fold(function: Any, iterable: Any, initial: Any = _NOTHING, /) -> Any:
    items = iter(iterable)
    result = next(items) if initial is _NOTHING else initial
    for item in items:
        result = function(result, item)
    return result


def mapped(function: Any, /, *iterables: Any) -> Any:
    return (function(*items) for items in zip(*iterables, strict=False))


def star_mapped(function: Any, iterable: Any, /) -> Any:
    return (function(*items) for items in iterable)


def filtered(function: Any, iterable: Any, /) -> Any:
    return (item for item in iterable if (item if function is None else function(item)))


def accumulated(iterable: Any, func: Any = None, *, initial: Any = None) -> Any:
    items = iter(iterable)
    result = next(items, _NOTHING) if initial is None else initial
    if result is not _NOTHING:
        yield result
        for item in items:
            result = result + item if func is None else func(result, item)
            yield result


def item_getter(*keys: Any) -> Any:
    return lambda owner: owner[keys[0]] if len(keys) == 1 else tuple([owner[it] for it in keys])


def attribute_getter(*paths: str) -> Any:
    def get(owner: Any) -> Any:
        found = [fold(getattr, path.split("."), owner) for path in paths]
        return found[0] if len(paths) == 1 else tuple(found)

    return get


def wraps(wrapped: Any) -> Any:
    def update(wrapper: Any) -> Any:
        for name in ("__name__", "__qualname__", "__doc__"):
            if hasattr(wrapped, name):
                setattr(wrapper, name, getattr(wrapped, name))
        wrapper.__wrapped__ = wrapped
        return wrapper

    return update


def unchanged(fn: Any = None, *options: Any, **named_options: Any) -> Any:
    """Stands for the decorators of `jit`. What traced code defines is interpreted anyway."""
    return unchanged if fn is None else fn
