"""A folder with pyproject.toml and op-defs."""

import keyword
import re
from pathlib import Path

from opsmith import _toml
from opsmith._recipe import Recipe
from opsmith._sources import OP_DEFS

BACKEND = "opsmith.build"
OPS_MODULE = "_ops"
"""The generated module, inside the project's package."""

_OPTIONS = ("cuda-architectures", "include", "package")


class Project:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.pyproject = _toml.read(root / "pyproject.toml")
        self._options = self._table("tool", "opsmith")
        if unknown := sorted(set(self._options) - set(_OPTIONS)):
            known = ", ".join(_OPTIONS)
            raise RuntimeError(f"[tool.opsmith] has no key `{unknown[0]}`: its keys are {known}")

    @property
    def is_built_by_opsmith(self) -> bool:
        return bool(self._table("build-system").get("build-backend") == BACKEND)

    @property
    def package(self) -> str:
        """The name that users import, which is also the library's."""
        name = self._table("project").get("name", "")
        package = self._options.get("package", package_name(str(name)))
        if not is_importable(package):
            raise RuntimeError(
                f"{package!r} cannot be imported, so it cannot name the project's package: "
                "set `package` in [tool.opsmith] of pyproject.toml"
            )
        return str(package)

    @property
    def include(self) -> list[str]:
        """Patterns for files that the sdist holds even if they are hidden or ignored."""
        patterns = self._options.get("include", [])
        if not isinstance(patterns, list) or not all(isinstance(each, str) for each in patterns):
            raise RuntimeError("`include` in [tool.opsmith] must be a list of strings")
        return patterns

    @property
    def cuda_architectures(self) -> list[int]:
        """Those that a wheel carries cubins for."""
        numbers = self._options.get("cuda-architectures", [])
        if not isinstance(numbers, list) or not all(map(_is_architecture, numbers)):
            raise RuntimeError(
                "`cuda-architectures` in [tool.opsmith] must be a list of numbers, "
                "such as [80, 90] for sm_80 and sm_90"
            )
        return sorted(set(numbers))

    def recipe(self, rustflags: list[str] | None) -> Recipe:
        if not (self.root / OP_DEFS).is_dir():
            raise RuntimeError(f"{self.root.absolute()} has no {OP_DEFS} folder, for its specs")
        return Recipe.read(self.root, self.package, rustflags)

    def python_folder(self) -> Path | None:
        """Where the package's own files are, if it has any."""
        places = [self.root / parent / self.package for parent in ("python", "src", "")]
        found = [place for place in places if any(place.rglob("*.py"))]
        if len(found) > 1:
            raise RuntimeError(f"both {found[0]} and {found[1]} hold the package: keep one")
        return found[0] if found else None

    def _table(self, *keys: str) -> _toml.Table:
        table = self.pyproject
        for depth, key in enumerate(keys, 1):
            table = table.get(key, {})
            if not isinstance(table, dict):
                name = ".".join(keys[:depth])
                raise RuntimeError(f"pyproject.toml: `{name}` must be a table, as in [{name}]")
        return table


def package_name(project: str) -> str:
    return re.sub(r"[-_.]+", "_", project)


def is_importable(name: object) -> bool:
    return isinstance(name, str) and name.isidentifier() and not keyword.iskeyword(name)


def _is_architecture(number: object) -> bool:
    return isinstance(number, int) and 10 <= number < 1000
