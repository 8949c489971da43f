"""Values and gradients against a float64 reference, for each dtype, layout and kind of shape."""

import numpy as np
import pytest
import torch
from support import is_float, library, quick
from support.cases import BASIC, CASES, CUSTOM, DIFFERENTIABLE, FURTHER, STANDARD
from support.compare import check_case
from support.frameworks import by_name
from support.layouts import LAYOUTS

FEW = ["muladd/outer", "layer_norm", "rope", "segment_sum", "selective_scan"]
USUAL = quick([case.name for case in BASIC + CUSTOM], CASES)


def with_dtypes(names, dtypes=None):
    return [(name, dtype) for name in names for dtype in dtypes or CASES[name].dtypes]


def test_every_standard_op_has_a_case():
    ops = library("standard")
    exported = {name for name in ops.__all__ if not isinstance(getattr(ops, name), type)}
    assert {name.removesuffix("_") for name in exported} == {case.op.__name__ for case in STANDARD}


@pytest.mark.parametrize(
    ("name", "dtype"), with_dtypes(USUAL) + with_dtypes(sorted(CASES.keys() - USUAL), ["float32"])
)
def test_dense(framework, name, dtype):
    check_case(framework, CASES[name], dtype)


@pytest.mark.parametrize("case", FURTHER, ids=lambda case: case.name)
def test_further_ops_at_each_kind_of_shape(case):
    for b, n in (0, 19), (5, 0), (0, 0), (1, 1), (131, 531):
        check_case(by_name("numpy"), case, "float32", b, n)
    check_case(by_name("numpy"), case, "float32", n=37, layouts=["sliced", "dense", "transposed"])


@pytest.mark.parametrize("layout", [name for name in LAYOUTS if name != "dense"])
@pytest.mark.parametrize(
    ("name", "dtype"), quick(with_dtypes(FEW, ["float32", "bfloat16"]), with_dtypes(CASES))
)
def test_layouts(framework, name, dtype, layout):
    if layout not in framework.layouts:
        pytest.skip("the framework has no such tensors")
    check_case(framework, CASES[name], dtype, n=37, layouts=[layout])


@pytest.mark.parametrize("name", USUAL)
def test_a_different_layout_for_each_argument(framework, name):
    check_case(framework, CASES[name], "float32", n=37, layouts=["sliced", "dense", "transposed"])


@pytest.mark.parametrize(("b", "n"), [(0, 19), (5, 0), (0, 0), (1, 1)])
@pytest.mark.parametrize("name", USUAL)
def test_empty_and_single(framework, name, b, n):
    check_case(framework, CASES[name], "float32", b, n)


@pytest.mark.parametrize(("b", "n"), [(131, 1031), (1, 300_007), (20_011, 5)])
@pytest.mark.parametrize(
    ("name", "dtype"), quick(with_dtypes(FEW, ["float32"]), with_dtypes(CASES))
)
def test_sizes_that_take_several_threads(framework, name, dtype, b, n):
    check_case(framework, CASES[name], dtype, b, n)


def leaves(name):
    return [
        torch.tensor(x, requires_grad=is_float(x)) if isinstance(x, np.ndarray) else x
        for x in CASES[name].arguments(3, 7, np.float64)
    ]


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_gradcheck(name):
    assert torch.autograd.gradcheck(CASES[name].op, leaves(name))


def test_gradgradcheck():
    assert torch.autograd.gradgradcheck(CASES["silu"].op, leaves("silu"))
