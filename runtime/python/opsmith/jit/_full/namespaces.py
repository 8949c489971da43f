"""The variables and attributes of outer objects. Reads are guarded, and writes are held back."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from opsmith.jit._containers import attributes
from opsmith.jit._errors import Untraceable
from opsmith.jit._full.journal import Place, Variables
from opsmith.jit._full.trace import trace
from opsmith.jit._full.values import Mark

if TYPE_CHECKING:
    from opsmith.jit._full.outside import Outside


class Namespace:
    """The variables of a module, a class, an instance or a cell."""

    def __init__(self, outside: Outside, owner: Any, variable: str, prefix: str) -> None:
        self.owner, self.variable = owner, variable
        self.values: Variables = trace.journal.existed(Variables())
        self.initial: dict[str, Any] = {}
        self._names: list[str] | None = None
        self._outside, self._prefix = outside, prefix

    def read(self, name: str, only_to_append: bool = False) -> Any:
        if name not in self.values:
            outside, script = self._outside, self._outside.script
            value, expression, is_there = self._locate(name)
            path = self._prefix if name == "cell_contents" else self._prefix + name
            if value is Mark.UNBOUND:
                script.miss_if(is_there, f"{path} is not defined")
            elif only_to_append and (log := outside.log(value, expression, path)):
                return log
            else:
                value = outside.read(value, expression, path)
            self.values[name] = self.initial[name] = value
        return self.values[name]

    def names(self) -> list[str]:
        """Of an instance's attributes. Some may have been deleted since."""
        if self._names is None:
            script, self._names = self._outside.script, list(attributes(self.owner))
            found = f"[*{script.constant(attributes)}({self.variable})]"
            guard = f"{self._prefix}__dict__ has the keys {self._names}"
            script.miss_if(f"{found} != {script.constant(self._names)}", guard)
        return [*self._names, *self.values]

    def write(self, name: str, value: Any) -> None:
        if trace.journal.depth:
            self.read(name)
        trace.journal.write(Place(self.values, name), value)

    def _locate(self, name: str) -> tuple[Any, str, str]:
        """The value, the code that reads it, and the code that tests whether it is there."""
        owner, script = self.owner, self._outside.script
        key = script.constant(name)
        if type(owner) is dict or issubclass(type(owner), type):
            mapping = owner if type(owner) is dict else vars(owner)
            variable = script.constant(mapping)
            return mapping.get(name, Mark.UNBOUND), f"{variable}[{key}]", f"{key} in {variable}"
        expression = script.attribute(self.variable, name)
        if name == "cell_contents":
            try:
                return owner.cell_contents, expression, ""
            except ValueError:
                raise Untraceable(f"the variable {self._prefix} has no value yet") from None
        is_there = f"{script.constant(_has)}({self.variable}, {key})"
        if not hasattr(type(owner), "__slots__"):
            is_there = f"{key} in {self.variable}.__dict__"
        return Place(owner, name).get(), expression, is_there


def _has(owner: Any, name: str) -> bool:
    return Place(owner, name).get() is not Mark.UNBOUND
