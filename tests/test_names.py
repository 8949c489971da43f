"""Users' names and text stay what they are, whatever they mean in Rust, C++, CUDA or Python."""

import inspect

import pytest
from support import f32, library, quick
from support.compare import assert_all_same, assert_same
from support.frameworks import by_name
from support.tracers import TRACERS

X, W = f32([[1, 2], [3, 4]]), f32([10, 100])


@pytest.fixture
def ops(on_each_device):
    return on_each_device("names")


def test_rust_keywords(framework, ops):
    results = ops.fn(type=X, self=W, crate=2.0, Self=3, super=True)
    assert_all_same([results.impl, results.ref], [[[24, 404], [64, 804]], [210, 430]])
    gradients = framework.gradients(ops.fn, X, W, 2.0, 3, True)
    assert_all_same(gradients, [[[30, 300], [30, 300]], [12, 18]])


def test_names_beyond_ascii(framework, ops):
    op = getattr(ops, "größe")  # noqa: B009
    assert list(inspect.signature(op).parameters) == ["\N{GREEK SMALL LETTER SIGMA}", "Σ"]
    assert_same(framework.call(op, X, W), [[-19, -198], [-17, -196]])
    assert_all_same(framework.gradients(op, X, W), [[[1, 1], [1, 1]], [-4, -4]])
    with pytest.raises(ValueError, match=r"größe.*长"):
        framework.call(op, X, f32([1, 2, 3]))


def test_names_that_generated_code_might_use(framework, ops):
    results = ops.KERNEL(call=X, _library=W, _KERNEL=2.0, _v1=1.0, f32=3.0)
    assert_all_same([results.count, results.index], [[[21, 401], [61, 801]], [630, 1290]])
    gradients = framework.gradients(ops.KERNEL, X, W, 2.0, 1.0, 3.0)
    assert_all_same(gradients, [[[50, 500], [50, 500]], [20, 30]])


def test_names_that_differ_only_in_case_or_underscores(framework, ops):
    assert_all_same(framework.gradients(ops.kernel, *map(f32, range(4))), [1, 2, 4, 8])


def test_cuda_words_in_the_further_forms(ops):
    result = ops.template(threadIdx=X.ravel(), __shared__=f32([2, 3]), typename="float16")
    assert result.dtype == "float16"
    assert result.tolist() == [7, 9, 20, 29]


def test_gradients_through_the_further_forms(framework, ops):
    gradients = framework.gradients(ops.template, X.ravel(), f32([2, 3]))
    assert_all_same(gradients, [[8, 8, 3, 3], [16, 17]])


@pytest.mark.parametrize("name", quick(["jax"], ["jax", "torch", "paddle"]))
def test_names_in_a_compiled_graph(name):
    ops = library("names")

    def model(x, w):
        y = ops.größe(ops.fn(type=x, self=w, crate=2.0, Self=3, super=True).impl, Σ=w)
        z = ops.KERNEL(call=y, _library=w, _KERNEL=2.0, _v1=1.0, f32=3.0).count
        return ops.template(z, __shared__=w[:1], typename="float32")

    framework, compiled = by_name(name), TRACERS[name](model, True)
    assert_same(framework.call(compiled, X, W), model(X, W))
    assert_all_same(framework.gradients(compiled, X, W), framework.gradients(model, X, W))


def test_a_name_is_a_function_only_where_it_is_called(ops):
    assert_same(ops.mod(X, max=2.0, pi=10.0), [12, 13.5])


def test_an_op_hides_a_built_in_except_in_its_own_formula(ops):
    assert_all_same([ops.exp(f32(0)), ops.lib(f32(0))], [2, 2])


@pytest.mark.cpu_only
def test_awkward_documentation_survives(ops):
    first = 'Ends """ and \'\'\' and */ and "# early, {{ 1 }} {% raw %} {0} C:\\new\\x \\N \u202e é'
    assert first in ops.quoted.__doc__
    assert '```\npanic!()\n```\n"\\' in inspect.getdoc(ops.quoted)


def test_awkward_literal_strings(ops):
    modes = [(), ("c\\d",), ("{{e}}",), ("é\n",)]
    assert_all_same([ops.quoted(f32(0), *mode) for mode in modes], [1, 2, 3, 4])
