"""What a build is asked to make."""

import os
from pathlib import Path
from typing import NamedTuple

from opsmith._sources import OP_DEFS, Specs, printable, project_root, read_specs


class Recipe(NamedTuple):
    path: Path
    """A YAML file, a folder of them, or a project."""
    name: str
    specs: Specs
    root: Path
    rustflags: list[str] | None
    """The flags that choose one instruction set. With None, the library serves them all."""

    @classmethod
    def read(cls, path: Path, name: str | None, rustflags: list[str] | None) -> "Recipe":
        specs = read_specs(path)
        name = printable(name or _default_name(path))
        return cls(Path(os.path.abspath(path)), name, specs, project_root(path), rustflags)


def _default_name(path: Path) -> str:
    if (path / OP_DEFS).is_dir() and (path / "pyproject.toml").is_file():
        from opsmith._packaging.project import Project

        if (project := Project(path)).is_built_by_opsmith:
            return project.package
    return Path(os.path.abspath(path)).stem or "ops"
