"""What this machine has, and so what there is to run."""

import os
import platform
from importlib import metadata
from typing import Any

import torch
from support.cases import CASES
from workloads import WORKLOADS

import opsmith
from gpu import behaviour, frameworks
from opsmith import _native

GIGABYTE = 2**30


def survey(device: str) -> tuple[dict[str, Any] | None, list[str]]:
    if torch.__version__ < "2.11":
        return None, [f"gpu-check needs PyTorch 2.11 or later, and this is {torch.__version__}"]
    facts = {"opsmith": opsmith.__version__, "Python": platform.python_version()}
    facts["PyTorch"] = str(torch.__version__)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if device == "cpu":
        facts["device"], scale = "the CPU, so nothing here was run on a GPU", 1
    elif not torch.cuda.is_available():
        return None, ["PyTorch finds no CUDA device. With --device cpu, it tries only this program"]
    else:
        try:
            facts |= describe_gpu(torch.device(device).index or 0)
        except RuntimeError as error:
            return None, [str(error)]
        free, _ = torch.cuda.mem_get_info(device)
        # Tensors should overflow the L2 cache, and the float64 reference must still fit.
        scale, memory = (
            8 if free > 30 * GIGABYTE else 4 if free > 14 * GIGABYTE else 1,
            min(memory, free),
        )

    usable = []
    for name in frameworks.MAKERS:
        try:
            frameworks.MAKERS[name](device)
            usable.append(name)
        except Exception as error:
            facts[name] = f"left out ({error})".splitlines()[0]
    for package in ("triton", "liger_kernel", "jax"):
        facts.setdefault(
            package, next((it.version for it in metadata.distributions(name=package)), "none")
        )
    found = {
        "facts": facts,
        "frameworks": usable,
        "cases": {name: name.partition("/")[0] for name in CASES},
        "behaviours": behaviour.names(device),
        "timed": list(WORKLOADS),
        "scale": scale,
        "jobs": max(1, min(12, len(os.sched_getaffinity(0)), memory // (6 * GIGABYTE))),
    }
    return found, []


def describe_gpu(ordinal: int) -> dict[str, str]:
    (major, minor), devices = _native.cuda_driver()
    name, architecture, multiprocessors = devices[ordinal]
    _, version, _ = _native.cuda_compiler(architecture, major)
    return {
        "device": f"{name}, sm_{architecture}, {multiprocessors} multiprocessors",
        "driver": f"for CUDA {major}.{minor}",
        "NVRTC": "{}.{}".format(*version),
    }
