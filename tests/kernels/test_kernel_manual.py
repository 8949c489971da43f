"""The examples of docs/kernels.md, built as one project."""

import pytest
from support import code_blocks, f32, stand_in
from support.compare import assert_all_same, assert_same
from support.device_arrays import OnStandIn
from support.frameworks import by_name
from support.projects import write

import opsmith
from opsmith import _native

FILES = {"yaml": "op-defs/ops.yaml", "rust": "src/lib.rs", "cpp": "csrc/ops.cc", "c": "csrc/ops.c"}
FILES |= {"cuda": "csrc/ops.cu"}


@pytest.fixture(scope="module")
def ops(tmp_path_factory):
    files = {path: "\n".join(code_blocks("docs/kernels.md", it)) for it, path in FILES.items()}
    return opsmith.load(write(tmp_path_factory.mktemp("manual"), files), name="manual")


def test_the_rust_examples(ops):
    x = f32([[3, 1, 2], [4, 6, 5]])
    assert_same(ops.median(x), [2, 5])
    assert_all_same(ops.top_k(x, 2), [[[3, 2], [6, 5]], [[0, 2], [1, 2]]])
    assert_all_same(by_name("numpy").gradients(ops.top_k, x, 2), [[[1, 0, 1], [0, 1, 1]]])
    with pytest.raises(ValueError, match="top_k: x holds a NaN"):
        ops.top_k([float("nan")], 1)
    ops.write_row_(x, f32([[7, 7, 7], [8, 8, 8]]), [1, 1])
    assert_same(x, [[3, 1, 2], [8, 8, 8]])


def test_the_cpp_examples(ops):
    assert_same(ops.running_max([1, 3, 2]), [1, 3, 3])
    assert_same(ops.running_max([1, 3, 2], start=2.0), [2, 3, 3])
    assert_same(ops.nonzero([0, 3, 2]), [1, 2])


def test_the_c_example(ops):
    assert_same(ops.isqrt([0, 15, 16, 2**63 - 1]), [0, 3, 4, 3_037_000_499])
    with pytest.raises(RuntimeError, match="isqrt: x is negative"):
        ops.isqrt(-1)


def test_the_cuda_example(ops):
    _native.cuda_compile(*_native.cuda_programs(ops._library.op("normalize").__self__)[0], 80)
    with stand_in.in_use():
        assert_same(OnStandIn().call(ops.normalize, f32([[1, 3], [2, 2]])) * 4, [[1, 3], [2, 2]])
        OnStandIn().call(ops.normalize, f32([1, -1]))
        with pytest.raises(ValueError, match="normalize: a row adds up to 0"):
            opsmith.synchronize()
