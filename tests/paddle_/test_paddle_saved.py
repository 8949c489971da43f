"""`jit.save` and `jit.load`, and the compiled bridge that static graphs need."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import paddle
import pytest
from paddle_support import in_ast, in_sot, leaf, run_python
from support import FULL, load_text
from support.compare import assert_close

from opsmith import ops


class Block(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        self.linear = paddle.nn.Linear(8, 8)
        self.weight = self.create_parameter([8])

    def forward(self, x):
        y, total = ops.add_rms_norm(self.linear(x), x, self.weight, eps=0.1)
        return ops.silu_and_mul(ops.muladd(y, 0.3, -np.inf).exp() + total + y)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    block, path = Block(), str(tmp_path_factory.mktemp("saved") / "block")
    paddle.jit.save(block, path, input_spec=[paddle.static.InputSpec([None, 8], name="x")])
    return block, path


def rows(batch):
    return paddle.arange(8 * batch, dtype="float32").reshape([batch, 8]).sin()


@pytest.mark.parametrize("batch", [1, 5])
def test_a_loaded_layer_runs_and_trains_at_any_batch(saved, batch):
    def outcome(layer):
        layer.clear_gradients()
        y = layer(rows(batch))
        y.sum().backward()
        return [y, *(it.grad for it in sorted(layer.parameters(), key=lambda it: it.name))]

    block, path = saved
    loaded = paddle.jit.load(path)
    loaded.train()
    for got, want in zip(outcome(loaded), outcome(block), strict=True):
        assert_close(got.numpy(), want.numpy())


LOAD = """
import json, sys
import numpy as np
import opsmith.ops
import paddle
from paddle.inference import Config, create_predictor

path, x = sys.argv[1], np.float32(json.loads(sys.argv[2]))
predictor = create_predictor(Config(path + ".json", path + ".pdiparams"))
results = predictor.run([paddle.to_tensor(x)])[0], paddle.jit.load(path)(paddle.to_tensor(x))
print(json.dumps([y.tolist() for y in results]))
"""


def test_another_process_loads_it(saved):
    block, path = saved
    for got in json.loads(run_python(LOAD, path, json.dumps(rows(3).tolist())).stdout):
        assert_close(np.float32(got), block(rows(3)).numpy())


SCALE = (
    "{op: scale, args: {x: 'T[...]'}, returns: {y: 'T[...]'}, dtypes: {T: [float32]}, formula: %s}"
)


@pytest.mark.parametrize("convert", [in_sot, in_ast])
def test_an_edited_spec_gives_the_new_op(convert):
    for factor in 2, 3:
        scale, x = load_text("edited", SCALE % f"y = {factor} * x").scale, leaf([1])
        y = convert(calling(scale))(x)
        y.backward()
        assert (y.item(), x.grad.item()) == (factor, factor)


def calling(op):
    def function(x):
        return op(x)

    return function


def test_a_graph_of_another_spec_is_refused(saved, tmp_path):
    graph = Path(f"{saved[1]}.json").read_text()
    start = graph.index("opsmith_muladd_") + len("opsmith_muladd_")
    for old, new, problem in [
        (graph[start : start + 16], "0" * 16, "muladd, which was built from another spec"),
        ("opsmith_muladd", "opsmith_other", "other, which is in no library that is loaded"),
    ]:
        (tmp_path / "changed.json").write_text(graph.replace(old, new))
        with pytest.raises(RuntimeError, match=f"uses the op {problem}"):
            paddle.jit.load(str(tmp_path / "changed"))


CALL = """
import paddle
from opsmith.ops import muladd

x = paddle.to_tensor([3.0], stop_gradient=False)
muladd(x, x, 0.0).backward()
print(x.grad.item())
paddle.enable_static()
try:
    y = muladd(paddle.full([1], 3.0), 2, 1.0)
    print(paddle.static.Executor().run(fetch_list=[y])[0].item())
except RuntimeError as error:
    print(error)
"""


def test_only_static_modes_need_a_compiler(tmp_path):
    lines = run_python(CALL, OPSMITH_CACHE_DIR=str(tmp_path), PATH="", CXX="").stdout.splitlines()
    assert lines[0] == "6.0"
    assert lines[1].startswith("opsmith needs a C++ compiler once for Paddle's static modes")


@pytest.mark.skipif(not FULL, reason="compiles the bridge twice")
def test_processes_share_one_build_and_mend_a_damaged_one(tmp_path):
    def builds(count, **environment):
        def call(_):
            return run_python(CALL, OPSMITH_CACHE_DIR=str(tmp_path), **environment)

        with ThreadPoolExecutor() as pool:
            runs = list(pool.map(call, range(count)))
        assert [run.stdout.split() for run in runs] == [["6.0", "7.0"]] * count
        return sum("opsmith: compiling" in run.stderr for run in runs)

    assert builds(2) == 1
    assert builds(1, PATH="", CXX="") == 0
    (library,) = tmp_path.rglob("*.so")
    library.write_bytes(library.read_bytes()[:5000])
    assert builds(1) == 1
