"""`opsmith new`: a project that works as it is."""

import re
import sys
from pathlib import Path
from typing import Literal

from opsmith import _native
from opsmith._cache.folders import remove
from opsmith._packaging import editors
from opsmith._packaging.project import Project, is_importable, package_name
from opsmith._packaging.requirement import OPSMITH
from opsmith._packaging.templates import fill
from opsmith._sources import OP_DEFS
from opsmith._toolchain import crate, shipped

Language = Literal["rust", "cpp"] | None

_LONGEST_NAME = 64
# Installing a project with one of these names would replace or hide what it runs on.
_TAKEN = {"jax", "numpy", "opsmith", "packaging", "paddle", "pathspec", "pip", "torch"}
_TAKEN |= {"pyproject_metadata", "tomli"}
# A project keeps its own files under these.
_FOLDERS = {"build", "csrc", "dist", "python", "src", "target", "tests"}


def new(folder: Path, language: Language) -> None:
    """The folder's name is the project's."""
    files = _files(folder.name, language)
    try:
        folder.mkdir(parents=True)
    except FileExistsError:
        raise RuntimeError(f"{folder} already exists: choose another name") from None
    try:
        crate.write(folder, files)
        editors.sync(Project(folder).recipe(rustflags=None))
    except BaseException:
        remove(folder)
        raise


def _files(name: str, language: Language) -> crate.Files:
    package = _checked_package(name)
    source = {"rust": "src/lib.rs", "cpp": f"csrc/{package}.cc", None: None}[language]
    kernel = "rust" if language == "rust" else source
    values = {"name": name, "package": package}
    row = f"| `{source}` | the kernel. The formula is its reference, and gives its gradient |\n"
    files: crate.Files = {
        "pyproject.toml": fill("pyproject.toml", opsmith=OPSMITH, **values),
        f"{OP_DEFS}/{package}.yaml": fill("spec.yaml")
        + (f"  kernel: {{cpu: {kernel}}}\n" if kernel else ""),
        ".gitignore": fill("gitignore"),
        "README.md": fill("README.md", kernel=row if source else "", **values),
    }
    if source:
        files[source] = fill(f"kernel{Path(source).suffix}")
    if language == "rust":
        facade = f"{editors.FOLDER}/{shipped.FACADE}"
        files["Cargo.toml"] = fill("Cargo.toml", facade=facade, rust=_native.OLDEST_RUST, **values)
        files["Cargo.lock"] = shipped.lock({})
    return files


def _checked_package(name: str) -> str:
    package = package_name(name)
    if not re.fullmatch(r"[A-Za-z]([A-Za-z0-9_-]*[A-Za-z0-9])?", name):
        reason = "use ASCII letters, digits, `_` and `-`, from a letter to a letter or digit"
    elif len(name) > _LONGEST_NAME:
        reason = f"it is longer than {_LONGEST_NAME} characters"
    elif not is_importable(package):
        reason = "it is a Python keyword"
    elif package in sys.stdlib_module_names:
        reason = "Python has a module of that name"
    elif package.lower() in _TAKEN:
        reason = "its ops need the package of that name"
    elif package in _FOLDERS:
        reason = "a project has a folder of that name"
    else:
        return package
    raise RuntimeError(f"{name!r} cannot name a project: {reason}")
