"""Logs what a branch or a loop's body writes to Python's state, and undoes it afterwards."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from opsmith.jit._errors import Untraceable
from opsmith.jit._full.values import MAPPINGS, Mark

_DEEPEST = 28
"""Well below the executor's limit, since merging adds levels of its own."""


class Variables(dict[str, Any]):
    """Those of one call, or our view of an outer object's attributes."""


class Items(NamedTuple):
    """What a container holds."""

    keys: tuple[Any, ...] | None
    values: tuple[Any, ...]


class Place:
    """A variable, an attribute of an object of the trace, or with no name all of a container."""

    __slots__ = ("name", "owner")

    def __init__(self, owner: Any, name: str | None = None) -> None:
        self.owner, self.name = owner, name

    def __hash__(self) -> int:
        return hash((id(self.owner), self.name))

    def __eq__(self, other: Any) -> bool:
        return self.owner is other.owner and self.name == other.name

    def get(self) -> Any:
        owner = self.owner
        if self.name is None:
            if type(owner) in MAPPINGS:
                return Items(tuple(owner), tuple(owner.values()))
            return Items(tuple(owner), ()) if type(owner) is set else Items(None, tuple(owner))
        if type(owner) is Variables:
            return owner.get(self.name, Mark.UNBOUND)
        if self._is_slot():
            return getattr(owner, self.name, Mark.UNBOUND)
        return getattr(owner, "__dict__", {}).get(self.name, Mark.UNBOUND)

    def set(self, value: Any) -> None:
        owner = self.owner
        if self.name is None:
            owner.clear()
            if type(owner) in MAPPINGS:
                for key, item in zip(*value, strict=True):
                    owner[key] = item
            elif type(owner) is set:
                owner.update(value.keys)
            else:
                owner.extend(value.values)
        elif type(owner) is Variables:
            owner[self.name] = value
        elif value is Mark.UNBOUND:
            with suppress(AttributeError):
                object.__delattr__(owner, self.name)
        else:
            object.__setattr__(owner, self.name, value)

    def _is_slot(self) -> bool:
        return type(getattr(type(self.owner), str(self.name), None)) is type(slice.start)


class Journal:
    def __init__(self) -> None:
        self.clock = 1
        """Advances as each scope opens."""
        self.writes = 0
        """Counts the writes to anything but local variables."""
        self._births: dict[int, tuple[int, Any]] = {}
        self._touched: set[int] = set()
        self._scopes: list[tuple[int, dict[Place, Any]]] = []

    @property
    def depth(self) -> int:
        return len(self._scopes)

    def made(self, thing: Any) -> Any:
        """Notes that the traced code has made it, unless it is known already."""
        self._births.setdefault(id(thing), (self.clock, thing))
        return thing

    def existed(self, thing: Any) -> Any:
        """Notes that it stands for state that is older than every scope."""
        self._births[id(thing)] = (0, thing)
        return thing

    def knows(self, thing: Any) -> bool:
        return id(thing) in self._births

    def birth(self, thing: Any) -> int:
        return self._births.get(id(thing), (0,))[0]

    def is_older_than_scope(self, thing: Any) -> bool:
        return bool(self._scopes) and self.birth(thing) < self._scopes[-1][0]

    def touch(self, place: Place) -> None:
        """To be called before the place is written."""
        self._touched.add(id(place.owner))
        self.writes += type(place.owner) is not Variables or not self.birth(place.owner)
        if self.is_older_than_scope(place.owner) and place not in self._scopes[-1][1]:
            self._scopes[-1][1][place] = place.get()

    def has_touched(self, owner: Any) -> bool:
        return id(owner) in self._touched

    def write(self, place: Place, value: Any) -> None:
        self.touch(place)
        place.set(value)

    @contextmanager
    def scope(self) -> Iterator[dict[Place, Any]]:
        """On exit, the dict holds what was left in each older place, which is restored."""
        if self.depth >= _DEEPEST:
            raise Untraceable(f"branches and loops on data may nest only {_DEEPEST} deep")
        self.clock += 1
        log: dict[Place, Any] = {}
        self._scopes.append((self.clock, log))
        try:
            yield log
        finally:
            self._scopes.pop()
            for place, before in log.items():
                log[place] = place.get()
                place.set(before)
