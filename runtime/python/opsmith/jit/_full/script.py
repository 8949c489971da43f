"""Writes the flat Python function that serves a call: guards, the graph, then the effects."""

import keyword
from collections.abc import Callable
from typing import Any

MISS: Any = object()
"""The guards do not hold."""
FAILED: Any = object()
"""The plain function must run: the graph has raised, and has changed nothing."""


class Script:
    """The user's values and names reach the code only as constants, or as checked identifiers."""

    def __init__(self) -> None:
        self.guards: list[str] = []
        """Each guard in the user's terms."""
        self.paths: dict[str, str] = {}
        """For each variable, where the user's code found its value."""
        self._checks: dict[str, None] = {}
        """In order, and once each, though a loop may ask for one many times."""
        self._variables: dict[str, str] = {}
        self._results: list[str] = []
        self._constants: dict[str, Any] = {"MISS": MISS, "FAILED": FAILED}
        self._names: dict[int, str] = {}

    def constant(self, value: Any) -> str:
        if id(value) not in self._names:
            self._names[id(value)] = name = f"k{len(self._constants)}"
            self._constants[name] = value
        return self._names[id(value)]

    def attribute(self, owner: str, name: str) -> str:
        if name.isascii() and name.isidentifier() and not keyword.iskeyword(name):
            return f"{owner}.{name}"
        return f"getattr({owner}, {self.constant(name)})"

    def read(self, expression: str, path: str) -> str:
        variable = expression if expression.isidentifier() else self._variables.get(expression)
        if variable is None:
            variable = self._variables[expression] = f"v{len(self._variables)}"
            self._checks[f"{variable} = {expression}"] = None
        self.paths.setdefault(variable, path)
        return variable

    def miss_if(self, condition: str, guard: str) -> None:
        self._checks[f"if {condition}: return MISS"] = None
        self.guards.append(guard)

    def is_true(self, condition: str) -> bool:
        """Tests a condition on constants now."""
        try:
            return bool(eval(condition, self._constants))
        except Exception:
            return True

    def after(self, statement: str) -> None:
        """Adds to the code that follows the graph, whose results are `r`."""
        self._results.append(statement)

    def keep(self, expression: str) -> str:
        variable = f"t{len(self._results)}"
        self.after(f"{variable} = {expression}")
        return variable

    def compile(self, run: str | None) -> Callable[..., Any]:
        """`run` is the code that runs the graph. With none, the plain function serves the calls."""
        lines = ["try:", *(f"    {it}" for it in self._checks), "except Exception: return MISS"]
        if run is None:
            lines.append("return FAILED")
        else:
            lines += [f"try: r = {run}", "except Exception: return FAILED"]
            lines += ["if r is None: return MISS", *self._results]
        names = dict(self._constants)
        exec(
            compile(
                "\n    ".join(["def call(args, kwargs):", *lines]), "<opsmith.jit guards>", "exec"
            ),
            names,
        )
        call: Callable[..., Any] = names["call"]
        return call
