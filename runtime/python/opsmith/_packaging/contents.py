"""What a wheel installs."""

from pathlib import Path

from opsmith import _cache, _native
from opsmith._inputs import source_files
from opsmith._load import built as built_library
from opsmith._packaging import cubins, editors, templates
from opsmith._packaging.project import OPS_MODULE, Project

Contents = dict[str, bytes | Path]
"""Each file's path in the wheel, and its bytes or the file to copy."""

GENERATED = {"__init__.py": f"{OPS_MODULE}.py", "__init__.pyi": f"{OPS_MODULE}.pyi"}
"""The compiler's files, and their names in a package."""


def built(project: Project) -> Contents:
    own, architectures = _own_files(project), project.cuda_architectures
    # The build is long, so what is missing should show before it.
    cubins.require_compiler(architectures)
    library = built_library(project.recipe(rustflags=None))
    files = _defaults() | own | {_cache.BINARY: library / _cache.BINARY}
    files |= {name: library / source for source, name in GENERATED.items()}
    files |= cubins.compiled(project.package, library / _cache.BINARY, architectures)
    return {f"{project.package}/{name}": content for name, content in files.items()}


def editable(project: Project) -> Contents:
    """An import hook, and stubs for type checkers, which run no hooks."""
    package, own = project.package, _own_files(project)
    # Building now shows any error at once, and spares the first import the wait.
    recipe = project.recipe(_native.host_rustflags())
    library = built_library(recipe)
    editors.sync(recipe)

    hook = f"_{package}_editable"
    values = {"package": ascii(package), "root": ascii(str(project.root.resolve()))}
    files = _defaults() | {f"{OPS_MODULE}.pyi": library / "__init__.pyi"}
    # Type checkers then see the package as it was installed.
    files |= {f"{name[:-3]}.pyi": file for name, file in own.items() if name.endswith(".py")}
    files |= {name: file for name, file in own.items() if name.endswith(".pyi")}
    return {f"{package}/{name}": content for name, content in files.items()} | {
        f"{hook}.py": templates.fill("editable.py", **values).encode(),
        f"{hook}.pth": f"import {hook}\n".encode(),
    }


def default_files() -> dict[str, str]:
    """What a package gets, unless the project has its own."""
    return {"__init__.py": templates.fill("init.py"), "py.typed": ""}


def _defaults() -> Contents:
    return {name: text.encode() for name, text in default_files().items()}


def _own_files(project: Project) -> Contents:
    folder = project.python_folder()
    if folder is None:
        return {}
    for name in (OPS_MODULE, *GENERATED.values(), _cache.BINARY):
        if (folder / name).exists():
            raise RuntimeError(f"{folder / name} has the name of a generated file: rename it")
    return {name: folder / name for name in source_files(folder)}
