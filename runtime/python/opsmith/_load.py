"""`opsmith.load`: from YAML to an imported module."""

import os
from pathlib import Path
from types import ModuleType

from opsmith import _cache, _loaded, _native
from opsmith._sources import Specs, printable, read_specs


def load(path: str | os.PathLike[str], name: str | None = None) -> ModuleType:
    """Gives a module with a function for each op in a YAML file, or in a folder of them.

    The first call builds the ops with cargo. Later calls, in any process, find them in the cache
    until the spec changes. `name` names the library, and is by default the path's stem.

    Raises `SpecError` if the spec is wrong, and `RuntimeError` if it cannot be built.
    """
    path = Path(path).expanduser()
    specs = read_specs(path)
    if name is None:
        name = Path(os.path.abspath(path)).stem or "ops"
    elif not isinstance(name, str):
        raise TypeError(f"load: name must be a str, not {type(name).__name__}")
    elif not name:
        raise ValueError("load: name must not be empty")
    entry = _cache.Entry(printable(name), [text for _, text in specs], _native.host_rustflags())
    if not entry.is_intact():
        _build(entry, specs)
    return _loaded.import_library(entry.folder)


def _build(entry: _cache.Entry, specs: Specs) -> None:
    # A cached load should not pay for importing what only a build needs.
    from opsmith._build import build

    build(entry, _native.compile_specs(specs, entry.name, _cache.BINARY))
