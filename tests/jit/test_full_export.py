"""A function as one graph that stands alone, which `jit.save` and `jit.to_spec` build on."""

import dataclasses

import numpy as np
import pytest
from support.both_ways import assert_same, whole

from opsmith import jit
from opsmith.jit._containers import unflatten
from opsmith.jit._full import export
from opsmith.jit._full.exporting import Constant, Input, Output

X = np.arange(6, dtype=np.float32).reshape(2, 3)


@dataclasses.dataclass
class Batch:
    values: np.ndarray
    unused: np.ndarray


class Layer:
    def __init__(self):
        self.weight = np.full(3, 2, np.float32)

    @whole
    def apply(self, batch, scale=0.5):
        return {"y": batch.values * self.weight * scale, "name": "layer"}


def run(exported, *inputs):
    outputs = exported.program.run(inputs)
    leaves = exported.result_leaves
    return unflatten(
        exported.results,
        (it.value if type(it) is Constant else outputs[it.position] for it in leaves),
    )


def test_arguments_weights_and_results():
    layer = Layer()
    exported = export(layer.apply, (Batch(X, X),))
    assert exported.parameters == ["batch", "scale"]
    assert exported.argument_leaves == [Input(0), Input(1), Constant(0.5)]
    assert exported.result_leaves == [Output(0), Constant("layer")]
    assert [it is layer.weight for it in exported.weights.values()] == [True]
    assert_same(run(exported, X, X, layer.weight), layer.apply(Batch(X, X)))


def test_the_latest_call_is_the_example():
    layer = Layer()
    with pytest.raises(TypeError, match="call it first"):
        export(whole(lambda x: x))
    layer.apply(Batch(X, X))
    assert_same(run(export(layer.apply), X + 1, X, layer.weight)["y"], X + 1)


def test_generic_axes_and_floats():
    exported = export(lambda x, scale=0.5: x * scale, (X,), generic=True)
    assert_same(run(exported, X.T, 3.0), X.T * 3)


def test_a_result_has_one_type():
    def function(x):
        total, parts = 0, [x[0]]
        for row in x:
            total += row.sum()
            parts = [parts[0] + row]
        if total > 0:
            return total, parts

    exported = export(function, input_spec=[jit.InputSpec([None, 3], "float32")])
    assert_same(run(exported, X), function(X))
    with pytest.raises(ValueError, match="another type"):
        run(exported, -X)


def test_effects_on_python_state_are_refused():
    log = []
    with pytest.raises(jit.TraceError, match="cannot change log"):
        export(lambda x: log.append(x), (X,))
    assert not log
