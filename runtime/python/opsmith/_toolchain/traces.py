"""Finds what a build reads: before it by custom, and after it from the compilers' records."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from opsmith._inputs import Inputs
from opsmith._recipe import Recipe
from opsmith._sources import OP_DEFS
from opsmith._toolchain import settings, user_crate
from opsmith._toolchain.cargo import Outcome
from opsmith._toolchain.crate import Kernels

_C_VARIABLES = ["AR", "CC", "CXX", "CFLAGS", "CXXFLAGS", "CPATH"]
_HEADERS = (".h", ".hh", ".hpp", ".hxx", ".inc", ".inl", ".cuh")
_SET_BY_BUILD = ("CARGO_", "OUT_DIR", "OPSMITH_OP_DEFS")


def likely_inputs(root: Path, kernels: Kernels) -> Inputs:
    """Ops' fingerprints cover the inputs, so a build that reads any others must run twice."""
    paths = [root / ".cargo/config.toml", *settings.config_files(root)] if kernels else []
    paths += [root / file for file in kernels.files]
    folders = {(root / file).parent for file in kernels.files}
    for folder in folders and {*folders, root, root / "include"}:
        # The root may be any folder, however large.
        near = folder.glob("*") if root.is_relative_to(folder.resolve()) else folder.rglob("*")
        paths += [path for path in near if path.suffix in _HEADERS]
    for crate in user_crate.local_crates(root) if kernels.has_rust else ():
        paths += [*_manifests(crate), *(crate / "src").rglob("*.rs")]
    return Inputs(_from_root(paths, root), _C_VARIABLES if kernels.c_files else [])


def inputs(recipe: Recipe, outcome: Outcome, crate: Path) -> Inputs:
    """`crate` is the generated one."""
    traces, stand_in = _Traces(), crate / user_crate.FOLDER
    for folder in set(outcome.folders.values()) - {crate, stand_in}:
        traces.paths += _manifests(folder)
    for message in outcome.messages:
        if package := outcome.folders.get(message.get("package_id", "")):
            traces.add_step(message, package, crate)

    def original(path: Path) -> Path:
        is_linked = path.is_relative_to(stand_in) and not path.is_relative_to(stand_in / OP_DEFS)
        return recipe.root / path.relative_to(stand_in) if is_linked else path

    # All else in the build's own folder follows from the specs.
    paths = [path for path in map(original, traces.paths) if not path.is_relative_to(crate.parent)]
    variables = {name for name in traces.variables if not name.startswith(_SET_BY_BUILD)}
    return Inputs(_from_root(paths, recipe.root), sorted(variables))


class _Traces:
    def __init__(self) -> None:
        self.paths: list[Path] = []
        self.variables: list[str] = []

    def add_step(self, message: dict[str, Any], package: Path, crate: Path) -> None:
        if message["reason"] == "build-script-executed":
            self._add_script(Path(message["out_dir"]), package, is_generated=package == crate)
        elif message["reason"] == "compiler-artifact" and package != crate:
            # Rustc runs in the workspace for its members, and else in the package.
            start = crate if package.is_relative_to(crate) else package
            records = [file for file in _rustc_records(message) if file.is_file()]
            for record in records:
                self._add_record(record, start)
            # A later cargo may keep its records elsewhere. Any of the package's files may count.
            self.paths += [] if records else [package]

    def _add_script(self, out: Path, package: Path, is_generated: bool) -> None:
        log = out.parent / "output"
        printed = log.read_text(errors="replace") if log.is_file() else ""
        variables = re.findall(r"^cargo::?rerun-if-env-changed=(.+)", printed, re.M)
        paths = re.findall(r"^cargo::?rerun-if-changed=(.+)", printed, re.M)
        self.variables += variables
        # The generated script watches whole folders, where the C compiler's records are exact.
        if not is_generated:
            self.paths += [package / path for path in paths] if paths or variables else [package]
        for record in out.rglob("*.d"):
            self._add_record(record, package)

    def _add_record(self, record: Path, start: Path) -> None:
        """Reads a rule for make. Its first line names all the files."""
        text = os.fsdecode(record.read_bytes()).replace("\\\n", " ")
        self.variables += re.findall(r"^# env-dep:([^=\n]+)", text, re.M)
        for word in re.findall(r"(?:\\ |[^ ])+", text.partition("\n")[0].partition(": ")[2]):
            path = word.replace("\\ ", " ")
            # C compilers escape more than rustc does.
            self.paths += {start / path, start / path.replace("\\#", "#").replace("$$", "$")}


def _rustc_records(artifact: dict[str, Any]) -> Iterator[Path]:
    file = Path(artifact["filenames"][0])
    if "custom-build" in artifact["target"]["kind"]:
        yield from file.parent.glob("*.d")
    else:
        yield file.with_name(f"{file.stem.removeprefix('lib')}.d")


def _manifests(crate: Path) -> list[Path]:
    workspace = user_crate.workspace_root(crate)
    own = [crate / "Cargo.toml", crate / "build.rs"]
    return [*own, workspace / "Cargo.toml", workspace / "Cargo.lock"]


def _from_root(paths: Iterable[Path], root: Path) -> list[str]:
    """A `..` inside a path stays, since it may follow a link."""
    names = set()
    for path in paths:
        shared = next(folder for folder in (root, *root.parents) if path.is_relative_to(folder))
        names.add(str(Path(os.path.relpath(shared, root), path.relative_to(shared))))
    return sorted(names)
