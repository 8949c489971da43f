"""`opsmith doctor`: what this machine has, and what to install. It imports no framework."""

import os
import platform
import shlex
import shutil
import subprocess
from collections.abc import Iterator
from importlib import metadata
from typing import NamedTuple

from opsmith import _native
from opsmith._cache import folders
from opsmith._sources import printable
from opsmith._toolchain.cargo import Cargo

# Each framework's distributions, as its builds for the CPU and for CUDA are named.
_FRAMEWORKS = {
    "NumPy": ["numpy"],
    "PyTorch": ["torch"],
    "JAX": ["jax"],
    "Paddle": ["paddlepaddle-gpu", "paddlepaddle"],
    "CuPy": ["cupy-cuda13x", "cupy-cuda12x", "cupy"],
}
_INSTRUCTION_SETS = ["portable", "avx2", "avx512"]
_USUAL_ARCHITECTURE = 80
"""What NVRTC is asked for where there is no GPU."""


class Finding(NamedTuple):
    subject: str
    found: str
    advice: str = ""


def report() -> str:
    findings = [*_installation(), *_compilers(), *_frameworks(), *_cuda()]
    width = max(len(finding.subject) for finding in findings) + 2
    text = "\n".join(f"{it.subject:{width}}{it.found}" for it in findings)
    if advice := [f"- {it.subject}: {it.advice}" for it in findings if it.advice]:
        text += "\n\nWhat is missing:\n" + "\n".join(advice)
    return printable(text)


def _installation() -> Iterator[Finding]:
    system = f"{platform.system()} {platform.machine()}"
    yield Finding("opsmith", f"{_native.__version__}, Python {platform.python_version()}, {system}")
    cache = folders.root()
    nearest = next(folder for folder in (cache, *cache.parents) if os.path.exists(folder))
    is_writable = nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)
    advice = "" if is_writable else "set OPSMITH_CACHE_DIR to a folder that opsmith can write to"
    yield Finding("cache", f"{cache}" + ("" if is_writable else " (not writable)"), advice)

    best = _native.current_isa()
    usable = ", ".join(_INSTRUCTION_SETS[: _INSTRUCTION_SETS.index(best) + 1])
    limit = " (OPSMITH_MAX_ISA is set)" if os.environ.get("OPSMITH_MAX_ISA") else ""
    yield Finding("instruction sets", usable + limit)
    yield Finding("threads", str(_native.get_num_threads()))


def _compilers() -> Iterator[Finding]:
    try:
        cargo = Cargo()
        yield Finding("Rust", f"{cargo.release} ({cargo.program})")
    except (OSError, RuntimeError) as error:
        yield Finding("Rust", "not usable", f"{str(error).strip()} Built ops run without it.")
    needs = "Rust links with it, and it builds kernels in C. Install gcc or clang, or set CC."
    yield _compiler("C compiler", os.environ.get("CC") or "cc", needs)
    needs = "it builds kernels in C++, and Paddle's graphs need it. Install g++, or set CXX."
    yield _compiler("C++ compiler", os.environ.get("CXX") or "c++", needs)


def _compiler(subject: str, command: str, advice: str) -> Finding:
    try:
        words = [command] if shutil.which(command) else shlex.split(command)
        about = subprocess.run(
            [*words, "--version"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            check=True,
            timeout=30,
        )
    except (OSError, ValueError, subprocess.SubprocessError):
        return Finding(subject, f"not usable (`{command}`)", advice)
    return Finding(subject, about.stdout.partition("\n")[0])


def _frameworks() -> Iterator[Finding]:
    for name, distributions in _FRAMEWORKS.items():
        yield Finding(name, next(filter(None, map(_version, distributions)), "not installed"))


def _version(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None


def _cuda() -> Iterator[Finding]:
    try:
        (major, minor), devices = _native.cuda_driver()
    except RuntimeError as error:
        yield Finding("CUDA driver", "not usable", f"only CUDA tensors need it. {_sentence(error)}")
        yield _nvrtc(_USUAL_ARCHITECTURE, None)
        return
    yield Finding("CUDA driver", f"for CUDA {major}.{minor}")
    for ordinal, (name, architecture, multiprocessors) in enumerate(devices):
        yield Finding(f"cuda:{ordinal}", f"{name}, sm_{architecture}, {multiprocessors} SMs")
    architectures = sorted({device[1] for device in devices}) or [_USUAL_ARCHITECTURE]
    yield from dict.fromkeys(_nvrtc(architecture, major) for architecture in architectures)


def _nvrtc(architecture: int, driver: int | None) -> Finding:
    try:
        path, (major, minor), known = _native.cuda_compiler(architecture, driver)
    except RuntimeError as error:
        return Finding("NVRTC", f"none for sm_{architecture}", _sentence(error))
    return Finding("NVRTC", f"{major}.{minor}, for sm_{known[0]} to sm_{known[-1]} ({path})")


def _sentence(error: Exception) -> str:
    text = str(error)
    return text[:1].upper() + text[1:]
