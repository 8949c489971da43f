"""The peak memory of one call, measured in a process of its own. It needs Linux."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

from plan import Plan
from problem import Side, pose, torch_side, total_bytes
from workloads import WORKLOADS, Shape, arguments

SUPPORTED = Path("/proc/self/clear_refs").exists()

# Every large block goes back to the system when it is freed, so none can be reused unseen.
RETURN_PAGES = "glibc.malloc.mmap_threshold=65536:glibc.malloc.trim_threshold=65536"


@dataclass
class Footprint:
    arguments: int
    # The results, and the gradients if there are any.
    outputs: int
    # The peak beyond the arguments, upstream gradients and outputs.
    extra: int


def footprint(plan: Plan, op: str, shape: Shape, which_pass: str) -> Footprint:
    context = multiprocessing.get_context("forkserver")
    # The server finds this module only by PYTHONPATH. Autograd imports the other, which is slow.
    context.set_forkserver_preload([__name__, "torch.fx.experimental.symbolic_shapes"])
    paths = filter(None, [str(Path(__file__).parent), os.environ.get("PYTHONPATH")])
    with (
        patch.dict(os.environ, GLIBC_TUNABLES=RETURN_PAGES, PYTHONPATH=os.pathsep.join(paths)),
        ProcessPoolExecutor(1, context) as child,
    ):
        return child.submit(measure_here, plan, op, shape, which_pass).result()


def measure_here(plan: Plan, op: str, shape: Shape, which_pass: str) -> Footprint:
    # A tiny call pages the code in, and leaves no scratch memory that the real call could reuse.
    opsmith_side(plan, op, WORKLOADS[op].tiny, which_pass)[0].run()
    side, argument_bytes = opsmith_side(plan, op, shape, which_pass)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = peak()
    outputs = total_bytes(side.outputs())
    return Footprint(argument_bytes, outputs, max(peak() - before - outputs, 0))


def opsmith_side(plan: Plan, op: str, shape: Shape, which_pass: str) -> tuple[Side, int]:
    args = arguments(op, shape)
    # A thread keeps its scratch memory, which would hide that of the measured call.
    with ThreadPoolExecutor(1) as other:
        results = None if which_pass == "forward" else other.submit(plan.op(op), *args).result()
    side = torch_side("opsmith", plan.op(op), pose(op, args, results, which_pass))
    return side, total_bytes(args)


def peak() -> int:
    status = Path("/proc/self/status").read_text()
    return 1024 * int(status.partition("VmHWM:")[2].split()[0])
