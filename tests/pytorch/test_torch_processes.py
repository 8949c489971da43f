"""What needs a process of its own: import order, caches, saved graphs, workers and ranks."""

from pathlib import Path

import pytest
import torch
from support import FULL, load_text
from support.processes import run_script
from torch.testing import assert_close
from torch.utils.data import DataLoader
from torch_support import SPEC, Module, compiled, own, randn

import opsmith
from opsmith import ops

SCALE = """
op: scale
args: {x: "float32[...]"}
returns: {y: "float32[...]"}
formula: y = %d * x * x
"""


def prints(script, *args, **variables):
    return run_script(script, *args, warnings="error::RuntimeWarning", **variables).stdout


def value_and_slope(function):
    x = torch.ones(2, requires_grad=True)
    y = function(x)
    return y[0].item(), torch.autograd.grad(y.sum(), x)[0][0].item()


def test_an_edited_op_beside_the_old_one():
    old = load_text("edited", SCALE % 2).scale
    assert value_and_slope(torch.ops.edited.scale) == (2, 4)
    new = load_text("edited", SCALE % 3).scale
    assert value_and_slope(torch.ops.edited.scale) == (3, 6)
    assert value_and_slope(compiled(lambda x: old(x) + 10 * new(x))) == (32, 64)

    module = Module(old)
    function = compiled(module)
    assert value_and_slope(function) == (2, 4)
    module.function = new
    assert value_and_slope(function) == (3, 6)


# It imports the library before PyTorch, and the op's first call is a compiled one.
COMPILE_AND_LOAD = """
import contextlib, logging, sys
import opsmith

library = opsmith.load(sys.argv[1])
assert "torch" not in sys.modules
import torch

assert not {"torch._dynamo", "torch.distributed.tensor"} & sys.modules.keys()
torch.ops.edited.scale.default

x = torch.ones(2, requires_grad=True)
for function in (lambda x: library.scale(x), lambda x: torch.ops.edited.scale(x)):
    y = torch.compile(function, fullgraph=True, dynamic=True)(x)
    print(y[0].item(), torch.autograd.grad(y, x, torch.ones(2))[0][0].item())
print(torch._dynamo.utils.counters["aot_autograd"]["autograd_cache_saved"] > 0)
logging.getLogger("torch.export").addHandler(logging.StreamHandler(sys.stdout))
with contextlib.suppress(RuntimeError):
    print(torch.export.load(sys.argv[2]).module()(x)[0].item())
"""


def test_an_edit_reaches_the_compile_cache_and_saved_graphs(tmp_path):
    spec, saved = tmp_path / "edited.yaml", tmp_path / "old.pt2"
    spec.write_text(SCALE % 2)
    program = torch.export.export(Module(opsmith.load(spec).scale), (torch.ones(2),))
    torch.export.save(program, saved)

    def run():
        cache = str(tmp_path / "cache")
        return prints(COMPILE_AND_LOAD, spec, saved, TORCHINDUCTOR_CACHE_DIR=cache).splitlines()

    assert run() == ["2.0 4.0", "2.0 4.0", "True", "2.0"]
    spec.write_text(SCALE % 3)
    lines = run()
    assert lines[:3] == ["3.0 6.0", "3.0 6.0", "True"]
    assert "scale: the op has been edited since this graph was saved" in "".join(lines[3:])
    assert not {"2.0", "3.0"} & set(lines)


class Rows(torch.utils.data.Dataset):
    def __len__(self):
        return 2

    def __getitem__(self, at):
        # A worker starts with one thread.
        torch.set_num_threads(2)
        x = torch.from_numpy(LARGE)
        return ops.softmax(x)[at].numpy().copy()


LARGE = randn(512, 2048).numpy()


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning")
@pytest.mark.parametrize("start", ["fork", "spawn"] if FULL else ["fork"])
def test_workers_after_the_threads_have_started(start):
    expected = ops.softmax(torch.from_numpy(LARGE))[:2]
    loader = DataLoader(Rows(), 2, num_workers=1, timeout=300, multiprocessing_context=start)
    assert_close(next(iter(loader)), expected, rtol=0, atol=0)


def test_two_ranks(tmp_path):
    own()
    ranks = Path(__file__).with_name("two_ranks.py").read_text(encoding="utf-8")
    output = prints(ranks, SPEC, tmp_path / "store", GLOO_SOCKET_IFNAME="lo")
    assert output.count("done") == 2
