"""Makes a project's crate of Rust kernels a dependency of its library.

Cargo reads a stand-in for the project's manifest. It names the project's own sources, so errors
point there, but its `opsmith` is always this opsmith's crate, whatever the project asks for. So
no crate of that name is ever fetched, and all projects share one build of it.
"""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from opsmith import _toml
from opsmith._recipe import Recipe
from opsmith._sources import OP_DEFS, read_specs
from opsmith._toml import Table
from opsmith._toolchain import shipped

if TYPE_CHECKING:
    from opsmith._toolchain.crate import Files, Layout

FOLDER = "kernels"

_DEPENDENCIES = ("dependencies", "build-dependencies", "build_dependencies")
_NOT_BUILT = dict.fromkeys(["autobins", "autoexamples", "autotests", "autobenches"], False)
_NOT_IN_STAND_IN = ("workspace", "readme", "license-file", "default-run", "resolver", "build")
_NOT_LINKED = ("Cargo.toml", "Cargo.lock", "target", OP_DEFS)


def attach(library: Table, recipe: Recipe, layout: "Layout") -> "Files":
    """Adds the crate to the library's manifest, and gives the files that it needs."""
    root, manifest = recipe.root, _stand_in(recipe.root, layout)
    library["dependencies"]["kernels"] = {"package": manifest["package"]["name"], "path": FOLDER}
    _share_workspace(library, workspace_root(root), layout)

    lock = workspace_root(root) / "Cargo.lock"
    files: Files = {
        "Cargo.lock": shipped.lock(_toml.read(lock) if lock.is_file() else {}),
        f"{FOLDER}/Cargo.toml": _toml.dumps(manifest),
    }
    # `#[custom_op]` reads these. The crate has the kernels of a whole project, even if only one of
    # its files is loaded.
    is_part = recipe.path.is_file() and recipe.path.parent.name == OP_DEFS
    for file, text in read_specs(recipe.path.parent) if is_part else recipe.specs:
        name = Path(file).name.lstrip(".")
        files[f"{FOLDER}/{OP_DEFS}/{name.removesuffix('.yaml')}.yaml"] = text
    # A build script looks for files beside its manifest.
    if manifest["package"]["build"] or not layout.is_kept:
        for path in sorted(root.iterdir()):
            is_linked = path.name not in _NOT_LINKED and not path.name.startswith(".")
            if is_linked and not layout.crate.is_relative_to(path):
                files[f"{FOLDER}/{path.name}"] = Path(layout.way(path, FOLDER))
    return files


def workspace_root(crate: Path) -> Path:
    """The folder whose manifest has the crate's workspace, or else the crate's own."""
    if not (crate / "Cargo.toml").is_file():
        return crate
    if named := _read(crate).get("package", {}).get("workspace"):
        return Path(os.path.normpath(crate / named))
    return next((path for path in (crate, *crate.parents) if "workspace" in _read(path)), crate)


def local_crates(root: Path) -> list[Path]:
    """The project's crate, and those that it leads to by path."""
    crates = [root]
    for crate in crates:
        for table in _dependency_tables(_read(crate)):
            for name, entry in table.items():
                if isinstance(entry, dict) and "path" in entry and not _is_opsmith(name, entry):
                    folder = Path(os.path.normpath(crate / entry["path"]))
                    crates += [folder] if folder not in crates else []
    return crates


def _stand_in(root: Path, layout: "Layout") -> Table:
    own = _read(root) or {"package": {"name": "kernels", "edition": "2024"}}
    if "name" not in own.get("package", {}):
        raise RuntimeError(f"{root / 'Cargo.toml'} needs a [package] with a name, for the kernels")
    package = {k: v for k, v in own["package"].items() if k not in _NOT_IN_STAND_IN}
    script = own["package"].get("build", (root / "build.rs").is_file())
    script = "build.rs" if script is True else script
    package["build"] = script and layout.way(root / script, FOLDER)
    lib = {k: v for k, v in own.get("lib", {}).items() if k in ("name", "edition")}
    lib["path"] = layout.way(root / own.get("lib", {}).get("path", "src/lib.rs"), FOLDER)

    manifest = {"package": package | _NOT_BUILT, "lib": lib, "dependencies": {}}
    manifest |= {key: own[key] for key in ("features", "target", *_DEPENDENCIES) if key in own}
    for target in manifest.get("target", {}).values():
        target.pop("dev-dependencies", None)
    if not any(_is_opsmith(*item) for item in manifest["dependencies"].items()):
        manifest["dependencies"]["opsmith"] = {}
    for table in _dependency_tables(manifest):
        _redirect(table, root, layout, FOLDER)
    return manifest


def _share_workspace(library: Table, root: Path, layout: "Layout") -> None:
    """The library is the stand-in's workspace, so it must offer what the project's own does."""
    manifest = _read(root)
    workspace = manifest.get("workspace", {})
    inherited = {key: workspace[key] for key in ("package", "dependencies") if key in workspace}
    library["workspace"] |= inherited
    library["patch"] = manifest.get("patch", {})
    # Any other crate of the user's that names opsmith gets the same one.
    library["patch"].setdefault("crates-io", {})["opsmith"] = {}
    for table in (inherited.get("dependencies", {}), *library["patch"].values()):
        _redirect(table, root, layout, "")


def _redirect(dependencies: Table, origin: Path, layout: "Layout", start: str) -> None:
    """Rewrites the dependencies of a manifest in `origin` for one in the crate's folder `start`."""
    for name, entry in dependencies.items():
        if _is_opsmith(name, entry):
            given = entry if isinstance(entry, dict) else {}
            kept = {key: given[key] for key in ("package", "features", "optional") if key in given}
            dependencies[name] = kept | {"path": layout.way(layout.shipped / shipped.FACADE, start)}
        elif isinstance(entry, dict) and "path" in entry:
            entry["path"] = layout.way(Path(os.path.normpath(origin / entry["path"])), start)


def _dependency_tables(manifest: Table) -> list[Table]:
    holders = [manifest, *manifest.get("target", {}).values()]
    return [holder[key] for holder in holders for key in _DEPENDENCIES if key in holder]


def _is_opsmith(name: str, entry: object) -> bool:
    package: object = entry.get("package", name) if isinstance(entry, dict) else name
    return package == "opsmith"


def _read(crate: Path) -> Table:
    file = crate / "Cargo.toml"
    manifest = _toml.read(file) if file.is_file() else {}
    for key in ("package", "lib", "workspace", "patch", "target", *_DEPENDENCIES):
        if not isinstance(manifest.get(key, {}), dict):
            raise RuntimeError(f"{file}: `{key}` must be a table, as in [{key}]")
    return manifest
