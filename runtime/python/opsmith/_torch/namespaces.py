"""`torch.ops.<library>`.

An operator's name ends in its op's fingerprint, so every graph and compile cache tells an edited op
from the old one. `torch.ops.<library>.<op>` is an alias of the one that was loaded last.
"""

import re
from functools import cache
from typing import Any

import torch

from opsmith._torch.schema import identifier

# PyTorch takes operators in these namespaces for its own.
_BUILT_IN = {"aten", "prim", "prims"}
_FINGERPRINTED = re.compile(r"_?(\w+?)(?:_grad2?|_write)?_([0-9a-f]{16})_?")


def namespace(library_name: str) -> "Namespace":
    name = identifier(library_name)
    while not _is_usable(name):
        name += "_"
    found = _namespace(name)
    if name != library_name and _is_usable(library_name):
        setattr(torch.ops, library_name, found.module)
    return found


def _is_usable(name: str) -> bool:
    if name in _BUILT_IN or hasattr(type(torch.ops), name):
        return False
    return name not in vars(torch.ops) or isinstance(vars(torch.ops)[name], torch._ops._OpNamespace)


@cache
def _namespace(name: str) -> "Namespace":
    return Namespace(name)


class Namespace:
    """It may also hold operators that are not opsmith's, and those keep their names."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.library: Any = torch.library.Library(name, "FRAGMENT")  # type: ignore[no-untyped-call]
        self.module: Any = getattr(torch.ops, name)
        self._aliases: set[str] = set()
        self._defined: set[str] = set()
        vars(self.module)["__getattr__"] = self._explain_missing

    def define(self, name: str, schema: str, tags: list[torch.Tag]) -> Any:
        """Gives the new operator's only overload."""
        self._defined.add(name)
        self.library.define(name + schema, tags=tags)
        return getattr(self.module, name).default

    def alias(self, name: str, overload: Any) -> None:
        if name not in self._aliases:
            if hasattr(self.module, name):
                return
            self._aliases.add(name)
            self.module._dir.append(name)
        setattr(self.module, name, overload.overloadpacket)

    def _explain_missing(self, name: str) -> Any:
        """Python asks this before the namespace's own lookup, which an AttributeError leads to."""
        wanted = _FINGERPRINTED.fullmatch(name)
        if wanted and name not in self._defined:
            for alias in self._aliases:
                if identifier(alias) == wanted[1]:
                    raise ImportError(
                        f"{alias}: the op has been edited since this graph was saved with "
                        f"torch.ops.{self.name}.{name}. Load its old spec, or export it again"
                    )
        raise AttributeError(name)
