"""Runs cargo so that the user's own Rust projects and settings cannot change what it builds."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any, NamedTuple

from opsmith._native import OLDEST_RUST
from opsmith._toolchain import processes

PROFILE = "opsmith"
"""A profile of its own, which no `[profile.release]` in ~/.cargo/config.toml can change."""
PACKAGE = "opsmith-library"
"""The generated crate."""

_INSTALL = f"Install Rust {OLDEST_RUST} or later from https://rustup.rs"

# Where the tools and the registries are, and how many cores to use, are the user's to say.
_KEPT = re.compile(r"CARGO_(HOME|BUILD_JOBS|(HTTP|NET|REGISTRY|REGISTRIES)_.*|.*_LINKER)")
_DROPPED = ("CARGO_", "RUSTFLAGS", "MAKEFLAGS", "OPSMITH_OP_DEFS")

_DAMAGE = re.compile(
    r"\[E0(460|463|786)\]|extern location for|failed to (map|open|parse|build) .*(archive|rlib)"
    r"|file too short|invalid ELF header|could not execute process|SIGBUS|\.rlib\b.*malformed"
)
# Progress, and what a failed build script had told cargo.
_NOISE = re.compile(
    r"\s*((Compiling|Locking|Adding|Updating|Download(ing|ed)|Blocking) |cargo::?r(erun|ustc)-).*"
    r"|  [\w-]+ = (None|Some\(.*\))"
)


class Settings(NamedTuple):
    rustflags: list[str]
    variables: dict[str, str]
    config_files: list[Path]


class Outcome(NamedTuple):
    binary: Path
    folders: dict[str, Path]
    """The folder of each package that was built afresh, by its id."""
    messages: list[dict[str, Any]]
    """What cargo said that it built."""


class BuildFailure(Exception):
    """Cargo ran, and failed."""

    def __init__(self, log: str) -> None:
        self.log = "\n".join(line for line in log.splitlines() if not _NOISE.fullmatch(line))
        self.shows_damage = _DAMAGE.search(log) is not None
        self.advice = None
        if re.search(r"linker `.*` not found", log):
            self.advice = "Rust needs a C linker: install gcc or clang (build-essential on Debian)"
        elif tool := re.search(r'failed to find tool "(.*?)"', log):
            self.advice = f"there is no `{tool[1]}`: install gcc and g++, or set CC and CXX"
        elif f"custom build command for `{PACKAGE} " in log:
            # Cargo says the C compiler's errors twice, among much else.
            said = re.findall(r"^  cargo::?warning=(.*)", log, re.M)
            self.log = "\n".join(said) or self.log


class Cargo:
    def __init__(self) -> None:
        self.program = _find()
        about = self._run(["--version", "--verbose"], {}, None)
        found = re.search(r"^release: (\d+\.\d+).*^host: (\S+)", about.stdout, re.M | re.S)
        if about.returncode != 0 or found is None:
            raise RuntimeError(f"{self.program} does not work. {_INSTALL}.\n{about.stderr}")
        self.release, self._host = found.groups()
        if _version(self.release) < _version(OLDEST_RUST):
            raise RuntimeError(
                f"opsmith needs Rust {OLDEST_RUST} or later, but {self.program} is {self.release}. "
                "Run `rustup update`, or install Rust from https://rustup.rs."
            )

    def build(
        self, crate: Path, target: Path, shipped: Path, settings: Settings, lock: int
    ) -> Outcome:
        """Of what is in `target`, it trusts only the registry's crates and those in `shipped`."""
        # Each of these takes precedence over the same setting in ~/.cargo/config.toml.
        variables = settings.variables | {
            "CARGO_ENCODED_RUSTFLAGS": "\x1f".join(["--cap-lints=allow", *settings.rustflags]),
            "CARGO_TARGET_DIR": str(target),
            "CARGO_INCREMENTAL": "0",
            "RUSTC_WRAPPER": "",
            "RUSTC_WORKSPACE_WRAPPER": "",
        }
        # Cargo would read braces in this one as a template.
        if not {"{", "}"} & set(str(target)):
            variables["CARGO_BUILD_BUILD_DIR"] = str(target)
        common = ["--color=never", f"--manifest-path={crate}/Cargo.toml"]
        common += [f"--config={file}" for file in settings.config_files]

        def run(*args: str) -> str:
            result = self._run([*args, *common], variables, lock)
            if result.returncode < 0:
                raise BuildFailure(
                    f"{result.stderr}\ncargo was ended by signal {-result.returncode}"
                )
            if result.returncode != 0:
                raise BuildFailure(result.stderr)
            return result.stdout

        resolve = ["metadata", "--format-version=1", f"--filter-platform={self._host}"]
        try:
            graph = json.loads(run(*resolve, "--offline"))
        except BuildFailure:
            graph = json.loads(run(*resolve))
        local = [package for package in graph["packages"] if _is_local(package, shipped)]

        # Cargo goes by modification times, which a copy or an unpacked archive may set back.
        choices = ["--offline", f"--profile={PROFILE}", f"--target={self._host}"]
        run("clean", *choices, *(f"--package={package['id']}" for package in local))
        printed = run("build", *choices, "--message-format=json-render-diagnostics")
        messages = [json.loads(line) for line in printed.splitlines() if line.startswith('{"')]
        last = [each for each in messages if each.get("package_id") == graph["resolve"]["root"]][-1]
        folders = {package["id"]: Path(package["manifest_path"]).parent for package in local}
        return Outcome(Path(last["filenames"][0]), folders, messages)

    def _run(
        self, args: list[str], variables: dict[str, str], lock: int | None
    ) -> subprocess.CompletedProcess[str]:
        inherited = {name: value for name, value in os.environ.items() if _is_inherited(name)}
        # Cargo and rustup look for their settings in the working directory and above it.
        return processes.run([self.program, *args], lock, "/", inherited | variables)


def home() -> Path:
    return Path(os.environ.get("CARGO_HOME") or os.path.expanduser("~/.cargo"))


def _find() -> str:
    if program := shutil.which("cargo"):
        return os.path.abspath(program)
    usual = home() / "bin"
    hint = f", or add {usual} to PATH" if (usual / "cargo").exists() else ""
    raise RuntimeError(f"opsmith builds ops with `cargo`, which is not on PATH. {_INSTALL}{hint}.")


def _is_local(package: dict[str, Any], shipped: Path) -> bool:
    return package["source"] is None and not Path(package["manifest_path"]).is_relative_to(shipped)


def _is_inherited(variable: str) -> bool:
    return _KEPT.fullmatch(variable) is not None or not variable.startswith(_DROPPED)


def _version(text: str) -> list[int]:
    return [int(part) for part in text.split(".")[:2]]
