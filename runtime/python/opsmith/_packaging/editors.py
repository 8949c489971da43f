"""`opsmith sync`: a project's .opsmith folder, which plain cargo and editors need."""

from pathlib import Path

from opsmith import _cache, _native
from opsmith._recipe import Recipe
from opsmith._toolchain import shipped
from opsmith._toolchain.crate import Kernels

FOLDER = ".opsmith"


def sync(recipe: Recipe) -> Path | None:
    """Gives the folder, if the project has a use for one."""
    kernels = Kernels.of(recipe)
    has_crate = (recipe.root / "Cargo.toml").is_file()
    files = shipped.files(hand_written=True) if has_crate else []
    if kernels.c_files:
        made = _native.compile_specs(recipe.specs, recipe.name, _cache.BINARY, "", "")
        files += [(path, text) for path, text in made if path.startswith("include/")]
    if not files:
        return None
    _native.write_files(recipe.root / FOLDER, [*files, (".gitignore", "*\n")])
    return recipe.root / FOLDER
