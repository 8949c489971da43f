"""`opsmith.load`: from YAML to an imported module."""

import os
from pathlib import Path
from types import ModuleType

from opsmith import _cache, _loaded, _native
from opsmith._cache.locks import in_use
from opsmith._recipe import Recipe


def load(path: str | os.PathLike[str], name: str | None = None) -> ModuleType:
    """Gives a module with a function for each op in a YAML file, a folder of them, or a project.

    The first call builds the ops with cargo. Later calls, in any process, find them in the cache
    until the spec or a kernel changes. `name` names the library, and is by default a project's
    package, or else the path's stem.

    Raises `SpecError` if the spec is wrong, and `RuntimeError` if it cannot be built.
    """
    if name is not None and not isinstance(name, str):
        raise TypeError(f"load: name must be a str, not {type(name).__name__}")
    if name == "":
        raise ValueError("load: name must not be empty")
    recipe = Recipe.read(Path(path).expanduser(), name, _native.host_rustflags())
    with in_use():
        return _loaded.import_library(built(recipe))


def built(recipe: Recipe) -> Path:
    """Gives the library's folder in the cache. It stays there while the cache is `in_use`."""
    if folder := _cache.find(recipe):
        return folder
    # A cached load should not pay for importing what only a build needs.
    from opsmith._toolchain.build import build

    return build(recipe)
