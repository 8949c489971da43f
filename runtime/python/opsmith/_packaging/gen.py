"""`opsmith gen`: a library's sources, as a crate that plain cargo builds, and a Python package."""

import os
from pathlib import Path

from opsmith import _cache, _native
from opsmith._packaging import kept, templates
from opsmith._packaging.contents import GENERATED, default_files
from opsmith._packaging.project import is_importable, package_name
from opsmith._recipe import Recipe
from opsmith._sources import OP_DEFS
from opsmith._toolchain import crate, shipped

_SHIPPED = "opsmith"


def generate(path: Path, name: str | None, out: Path, check: bool) -> list[Path]:
    """Gives the files that were out of date. With `check`, it writes none."""
    # The specs of a project give its library, whichever of the two folders is named.
    is_projects = path.is_dir() and Path(os.path.abspath(path)).name == OP_DEFS
    recipe = Recipe.read(path, name, rustflags=None)
    if is_projects and not name:
        recipe = recipe._replace(name=Recipe.read(recipe.root, None, None).name)
    files = _files(recipe, out.resolve())
    # Cargo rewrites the lock file, so after the first time it is the user's.
    seeds = {name: files.pop(name) for name in ["Cargo.lock"] if name in files}
    return kept.update(out, files, seeds, check)


def _files(recipe: Recipe, out: Path) -> crate.Files:
    package = package_name(recipe.name)
    if not is_importable(package):
        raise RuntimeError(f"{recipe.name!r} cannot name a Python package: give one with --name")
    kernels = crate.Kernels.of(recipe)
    _native.check_specs(recipe.specs, False)
    # The output must not depend on the working directory.
    specs = [(os.path.relpath(_real(path), recipe.root), text) for path, text in recipe.specs]
    recipe = recipe._replace(specs=specs, name=package)

    layout = crate.Layout(out, out / _SHIPPED, "release", is_kept=True)
    files = crate.sources(recipe, layout, revision="") | crate.manifests(recipe, kernels, layout)
    for source, name in GENERATED.items():
        files[f"python/{package}/{name}"] = files.pop(f"python/{source}")
    files |= {f"python/{package}/{name}": text for name, text in default_files().items()}
    files |= {f"{_SHIPPED}/{path}": text for path, text in shipped.files(bool(kernels))}
    banner = templates.fill("kept.toml", binary=f"python/{package}/{_cache.BINARY}")
    files["Cargo.toml"] = f"{banner}\n{files['Cargo.toml']}"
    return files


def _real(file: str) -> Path:
    return Path(file).absolute().parent.resolve() / Path(file).name
