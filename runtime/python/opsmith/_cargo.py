"""Runs cargo so that the user's own Rust projects and settings cannot change what it builds."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from opsmith._native import OLDEST_RUST

_INSTALL = f"Install Rust {OLDEST_RUST} or later from https://rustup.rs"


class BuildFailure(RuntimeError):
    """Cargo ran, and failed."""


class Cargo:
    def __init__(self) -> None:
        self._program = _find()
        about = self._run(["--version", "--verbose"], {})
        found = re.search(r"^release: (\d+\.\d+).*^host: (\S+)", about.stdout, re.M | re.S)
        if about.returncode != 0 or found is None:
            raise RuntimeError(f"{self._program} does not work. {_INSTALL}.\n{about.stdout}")
        release, self._host = found.groups()
        if _version(release) < _version(OLDEST_RUST):
            raise RuntimeError(
                f"opsmith needs Rust {OLDEST_RUST} or later, but {self._program} is {release}. "
                "Run `rustup update`, or install Rust from https://rustup.rs."
            )

    def build(self, crate: Path, target: Path, package: str, rustflags: list[str]) -> Path:
        """Gives the path of the shared library."""
        # Each of these takes precedence over the same setting in ~/.cargo/config.toml.
        arguments = ["--profile=opsmith", f"--target={self._host}", f"--target-dir={target}"]
        settings = {
            "CARGO_ENCODED_RUSTFLAGS": "\x1f".join(["--cap-lints=allow", *rustflags]),
            "CARGO_INCREMENTAL": "0",
            "RUSTC_WRAPPER": "",
            "RUSTC_WORKSPACE_WRAPPER": "",
        }
        command = ["build", "--offline", "--color=never", f"--manifest-path={crate}/Cargo.toml"]
        result = self._run(command + arguments, settings)
        if result.returncode != 0:
            raise BuildFailure(_explain(result.stdout, crate))
        suffix = "dylib" if sys.platform == "darwin" else "so"
        return target / self._host / "opsmith" / f"lib{package}.{suffix}"

    def _run(self, args: list[str], settings: dict[str, str]) -> subprocess.CompletedProcess[str]:
        inherited = {name: value for name, value in os.environ.items() if _is_inherited(name)}
        return subprocess.run(
            [self._program, *args],
            # Cargo and rustup look for their settings in this folder and those above it.
            cwd="/",
            env=inherited | settings,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            check=False,
        )


def manifest(package: str) -> str:
    return f"""\
[package]
name = "{package}"
edition = "2024"

[lib]
crate-type = ["cdylib"]

[features]
default = ["cdylib"]
cdylib = []

[dependencies]
opsmith-kernel = {{ path = "../kernel", features = ["host-only"] }}

[profile.opsmith]
inherits = "release"
opt-level = 3
codegen-units = 16
lto = false
debug = false
debug-assertions = false
overflow-checks = false
# A kernel catches a panic and reports it, where an abort would end the user's process.
panic = "unwind"
strip = true

# Keeps the crate out of any workspace above the cache.
[workspace]
"""


def _find() -> str:
    if program := shutil.which("cargo"):
        return os.path.abspath(program)
    usual = Path(os.environ.get("CARGO_HOME") or os.path.expanduser("~/.cargo"), "bin")
    hint = f", or add {usual} to PATH" if (usual / "cargo").exists() else ""
    raise RuntimeError(f"opsmith builds ops with `cargo`, which is not on PATH. {_INSTALL}{hint}.")


def _is_inherited(variable: str) -> bool:
    """Where the tools are, and how many cores they may use, are the user's to say."""
    is_kept = variable in ("CARGO_HOME", "CARGO_BUILD_JOBS") or variable.endswith("_LINKER")
    return is_kept or not variable.startswith(("CARGO_", "RUSTFLAGS", "MAKEFLAGS"))


def _version(text: str) -> list[int]:
    return [int(part) for part in text.split(".")[:2]]


def _explain(log: str, crate: Path) -> str:
    if re.search(r"linker `.*` not found", log):
        advice = "Rust needs a C linker: install gcc or clang (build-essential on Debian)"
    else:
        advice = f"the generated crate is in {crate}"
    return f"cargo could not build the ops; {advice}.\n\n{log}"
