"""What a build takes from the project's own settings."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from opsmith import _toml
from opsmith._recipe import Recipe
from opsmith._toolchain import cargo
from opsmith._toolchain.crate import Kernels

# The tables that say where crates come from. The others say how to build, which opsmith decides.
_TABLES = ("credential-alias", "http", "net", "patch", "registries", "registry", "source")
_PATH_KEYS = ("cainfo", "directory", "local-registry", "path")


@contextmanager
def of_build(recipe: Recipe, kernels: Kernels) -> Iterator[cargo.Settings]:
    rustflags = recipe.rustflags or []
    if not kernels:
        yield cargo.Settings(rustflags, {}, [])
        return
    # The C compiler then lists the headers that it reads.
    variables = {name: f"{os.environ.get(name, '')} -MMD" for name in ("CFLAGS", "CXXFLAGS")}
    # A registry's token may be among the settings, and only its owner can read this folder.
    with TemporaryDirectory() as folder:
        copies = []
        for position, file in enumerate(config_files(recipe.root)):
            copies.append(Path(folder, f"{position}.toml"))
            copies[-1].write_text(_registry_settings(file), encoding="utf-8")
        yield cargo.Settings(rustflags, variables, copies)


def config_files(root: Path) -> list[Path]:
    """Those that cargo would read in the project, outermost first, apart from its home's."""
    files = [folder / ".cargo/config.toml" for folder in [*reversed(root.parents), root]]
    return [file for file in files if file.is_file() and file.parent != cargo.home()]


def _registry_settings(file: Path) -> str:
    def anchored(table: _toml.Table) -> _toml.Table:
        for key, value in table.items():
            if isinstance(value, dict):
                anchored(value)
            elif key in _PATH_KEYS and isinstance(value, str):
                table[key] = str(file.parents[1] / value)
        return table

    return _toml.dumps(anchored({k: v for k, v in _toml.read(file).items() if k in _TABLES}))
