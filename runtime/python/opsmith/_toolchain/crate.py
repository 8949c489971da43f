"""The files of a library's crate: the compiler's output, and the manifests around it."""

import os
from pathlib import Path
from typing import NamedTuple

from opsmith import _cache, _native, _toml
from opsmith._recipe import Recipe
from opsmith._toolchain import cargo, shipped, user_crate

Files = dict[str, str | Path]
"""Each file's text, or for a symbolic link its target."""


class Kernels(NamedTuple):
    """A library's hand-written kernels."""

    has_rust: bool
    c_files: list[str]
    cuda_files: list[str]

    @classmethod
    def of(cls, recipe: Recipe) -> "Kernels":
        return cls(*_native.hand_written(recipe.specs, recipe.root, False))

    @property
    def files(self) -> list[str]:
        return self.c_files + self.cuda_files

    def __bool__(self) -> bool:
        return self.has_rust or bool(self.files)


class Layout(NamedTuple):
    crate: Path
    shipped: Path
    profile: str
    is_kept: bool
    """Whether the user keeps the crate, so that it must move with the project."""

    def way(self, path: Path, start: str = "") -> str:
        """How a file in the crate's folder `start` names `path`."""
        return os.path.relpath(path, self.crate / start) if self.is_kept else str(path)


def sources(recipe: Recipe, layout: Layout, revision: str) -> Files:
    """The compiler's output. `revision` stands for the hand-written sources in fingerprints."""
    project = layout.way(recipe.root)
    return dict(_native.compile_specs(recipe.specs, recipe.name, _cache.BINARY, project, revision))


def manifests(recipe: Recipe, kernels: Kernels, layout: Layout) -> Files:
    def ours(folder: str) -> _toml.Table:
        return {"path": layout.way(layout.shipped / folder)}

    features = {} if recipe.rustflags is None else {"features": ["host-only"]}
    manifest: _toml.Table = {
        "package": {"name": cargo.PACKAGE, "edition": "2024"},
        "lib": {"crate-type": ["cdylib"]},
        "features": {"default": ["cdylib"], "cdylib": []},
        "dependencies": {"opsmith-kernel": ours(shipped.KERNEL) | features},
        # This keeps the crate out of any workspace above it.
        "workspace": {"exclude": [layout.way(layout.shipped)]},
    }
    result: Files = {}
    if kernels.files:
        manifest["build-dependencies"] = {"opsmith-cc": ours(shipped.C_BUILDER)}
    if kernels:
        manifest["dependencies"]["opsmith-custom"] = ours(shipped.DRIVER)
        result["Cargo.lock"] = shipped.lock({})
    if kernels.has_rust:
        result |= user_crate.attach(manifest, recipe, layout)
    inherits = "" if layout.profile == "release" else 'inherits = "release"\n'
    settings = Path(__file__).with_name("profile.toml").read_text()
    profile = f"[profile.{layout.profile}]\n{inherits}{settings}"
    return result | {"Cargo.toml": f"{_toml.dumps(manifest)}\n{profile}"}


def write(folder: Path, files: Files) -> None:
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        # Writing through an old link would change the file that it leads to.
        path.unlink(missing_ok=True)
        if isinstance(content, Path):
            path.symlink_to(content)
        else:
            path.write_bytes(content.encode())
