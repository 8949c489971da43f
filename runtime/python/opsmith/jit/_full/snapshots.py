"""Copies of the outer state that marked code can reach. A guard compares them on each call."""

from typing import Any

from opsmith.jit._full.values import is_equal


class Snapshot:
    """What an outer array holds."""

    def __init__(self, array: Any, path: str) -> None:
        self._array, self.path = array, path
        self._contents = self._read()

    def differs(self) -> bool:
        return self._read() != self._contents

    def _read(self) -> tuple[Any, ...]:
        return self._array.shape, self._array.dtype, self._array.tobytes()


class ItemsSnapshot:
    """What an outer container holds, by key or by position."""

    def __init__(self, container: Any) -> None:
        self._container, self._items = container, self._read(container)
        self._excused: set[Any] = set()
        self._is_log = False

    def excuse_changes(self) -> None:
        """From now on, the items that have changed may hold anything."""
        before, now = self._items, self._read(self._container)
        self._is_log = len(now) != len(before) and not isinstance(self._container, dict)
        self._excused = before.keys() ^ now.keys()
        self._excused |= {it for it in now if it in before and not is_equal(now[it], before[it])}
        self._items = {key: it for key, it in before.items() if key not in self._excused}

    def differs(self) -> bool:
        if self._is_log:
            return False
        now = self._read(self._container)
        for key in self._excused:
            now.pop(key, None)
        ours, theirs = [*self._items, *self._items.values()], [*now, *now.values()]
        return len(ours) != len(theirs) or not all(map(is_equal, ours, theirs))

    @staticmethod
    def _read(container: Any) -> dict[Any, Any]:
        return dict(dict.items(container) if isinstance(container, dict) else enumerate(container))
