"""Compiles a library's CUDA kernels ahead of time, so that a wheel's users need no NVRTC."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from opsmith import _native

FOLDER = "cubins"
"""Where the runtime looks for them, beside the shared library."""


def require_compiler(architectures: list[int]) -> None:
    for architecture in architectures:
        _native.cuda_compiler(architecture)


def compiled(name: str, binary: Path, architectures: list[int]) -> dict[str, bytes]:
    """Each cubin, by its path in the package."""
    if not architectures:
        return {}
    library = _native.Library(name, binary)
    functions: list[Any] = [library.op(op) for op in library.names()]
    programs = {each for it in functions for each in _native.cuda_programs(it.__self__)}
    cores = len(os.sched_getaffinity(0))
    with TemporaryDirectory() as folder, ThreadPoolExecutor(cores) as pool:
        jobs = [
            pool.submit(_native.cuda_compile, entry, source, architecture, Path(folder))
            for entry, source in sorted(programs)
            for architecture in architectures
        ]
        for job in jobs:
            job.result()
        return {f"{FOLDER}/{file.name}": file.read_bytes() for file in Path(folder).iterdir()}
