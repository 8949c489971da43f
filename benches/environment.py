"""Gives every side the same cores and allocator, and keeps the peers' compile caches."""

import os
import platform
import sys
from importlib import metadata
from pathlib import Path

CACHE_VARIABLE = "OPSMITH_BENCH_CACHE"

# Freed memory stays mapped, so no side pays page faults for its large results.
KEEP_PAGES = (
    "glibc.malloc.mmap_max=0:glibc.malloc.arena_max=1:glibc.malloc.trim_threshold=17179869184"
)


def enter(threads: int | None, *, default_allocator: bool) -> None:
    """Sets up this process, starting it again if malloc needs other settings."""
    if hasattr(os, "sched_setaffinity"):
        # XLA has no setting for its thread count: it takes one for each core that it may use.
        cores = sorted(os.sched_getaffinity(0))[:threads]
        os.sched_setaffinity(0, cores)
        threads = len(cores)
    for pool in ("OPSMITH", "OMP", "MKL", "NUMBA"):
        os.environ[f"{pool}_NUM_THREADS"] = str(threads or os.cpu_count())

    default_cache = Path(__file__).resolve().parents[1] / "target" / "bench-cache"
    cache = Path(os.environ.get(CACHE_VARIABLE, default_cache)).resolve()
    os.environ.update(
        TORCHINDUCTOR_CACHE_DIR=str(cache / "inductor"),
        # A pool of compile workers would compete with the timed calls.
        TORCHINDUCTOR_COMPILE_THREADS="1",
        NUMBA_CACHE_DIR=str(cache / "numba"),
        JAX_COMPILATION_CACHE_DIR=str(cache / "jax"),
        JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS="0",
        JAX_PLATFORMS="cpu",
    )

    wanted = "" if default_allocator else KEEP_PAGES
    if platform.libc_ver()[0] == "glibc" and os.environ.get("GLIBC_TUNABLES", "") != wanted:
        os.environ["GLIBC_TUNABLES"] = wanted
        os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])


def describe() -> dict[str, str]:
    keeps_pages = os.environ.get("GLIBC_TUNABLES") == KEEP_PAGES
    facts = {
        "CPU": processor(),
        "threads": os.environ["OPSMITH_NUM_THREADS"],
        "allocator": "keeps its pages" if keeps_pages else "default",
        "Python": platform.python_version(),
    }
    if "OPSMITH_MAX_ISA" in os.environ:
        facts["OPSMITH_MAX_ISA"] = os.environ["OPSMITH_MAX_ISA"]
    for package in ("numpy", "torch", "jax", "numba"):
        try:
            facts[package] = metadata.version(package)
        except metadata.PackageNotFoundError:
            facts[package] = "not installed"
    return facts


def processor() -> str:
    info = Path("/proc/cpuinfo")
    for line in info.read_text().splitlines() if info.exists() else ():
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.processor()
