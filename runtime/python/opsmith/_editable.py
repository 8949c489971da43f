"""Imports a project that is installed in editable mode. Each import builds what has changed."""

from contextlib import suppress
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location
from pathlib import Path
from types import ModuleType

from opsmith import _native
from opsmith._cache.locks import in_use
from opsmith._load import built
from opsmith._loaded import Loader
from opsmith._packaging.project import OPS_MODULE, Project
from opsmith._recipe import Recipe


def find_spec(name: str, root: str, installed: str) -> ModuleSpec | None:
    """`name` is the package or its ops. `installed` is a folder with their stubs, and a default
    `__init__.py`. Installed projects call this, so its signature must stay."""
    package, _, module = name.partition(".")
    if not Path(root, "pyproject.toml").is_file():
        message = f"{package} was installed in editable mode from {root}, which is gone"
        raise ModuleNotFoundError(message, name=name)
    project = Project(Path(root))
    if not module:
        folder = project.python_folder() or Path(installed)
        init = folder if (folder / "__init__.py").is_file() else Path(installed)
        places = [str(folder)]
        return spec_from_file_location(
            name, init / "__init__.py", submodule_search_locations=places
        )

    recipe = project.recipe(_native.host_rustflags())._replace(name=package)
    with in_use():
        library = built(recipe)
        stubs, shown = (library / "__init__.pyi").read_bytes(), Path(installed, f"{OPS_MODULE}.pyi")
    with suppress(OSError):
        if shown.read_bytes() != stubs:
            shown.unlink()
            shown.write_bytes(stubs)
    loader = _Loader(name, library, recipe)
    return spec_from_file_location(
        name, loader.path, loader=loader, submodule_search_locations=None
    )


class _Loader(Loader):
    def __init__(self, name: str, library: Path, recipe: Recipe) -> None:
        super().__init__(name, str(library / "__init__.py"))
        self._recipe = recipe

    def exec_module(self, module: ModuleType) -> None:
        with in_use():
            # A clean that waited for the build has had its turn by now.
            if not Path(self.path).exists():
                built(self._recipe)
            super().exec_module(module)
