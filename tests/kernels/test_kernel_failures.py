"""A kernel that fails raises an exception, and the process goes on."""

import numpy as np
import pytest
from support import f32
from support.compare import assert_same
from support.kernels import kernels

FAILURES = [
    ("fragile", ["error"], RuntimeError, "-2 is negative"),
    ("fragile", ["value"], ValueError, "-2 is negative"),
    ("fragile", ["index"], IndexError, "-2 is negative"),
    ("fragile", ["parse"], RuntimeError, "invalid float literal"),
    ("fragile", ["panic"], RuntimeError, "the kernel panicked: -2 is negative"),
    ("fragile", ["panic_any"], RuntimeError, "the kernel panicked"),
    ("cpp_fragile", ["error"], RuntimeError, "-2 is negative"),
    ("cpp_fragile", ["value"], ValueError, "-2 is negative"),
    ("cpp_fragile", ["index"], IndexError, "-2 is negative"),
    ("cpp_fragile", ["text"], RuntimeError, "it is negative"),
    ("cpp_fragile", ["other"], RuntimeError, "the kernel threw something"),
    ("c_fragile", [], RuntimeError, "it is negative"),
]


@pytest.mark.parametrize(("name", "args", "kind", "message"), FAILURES)
def test_a_failure_names_the_op(framework, name, args, kind, message):
    op = getattr(kernels(), name)
    with pytest.raises(kind, match=f"{name}: {message}"):
        framework.call(op, f32([1, -2, -3]), *args)
    assert_same(framework.call(op, f32([1, 2]), *args), [1, 2])


@pytest.mark.parametrize("name", ["fragile", "cpp_fragile"])
def test_the_first_failure_is_the_one_reported(name):
    x = np.ones(2_000_000, np.float32)
    x[999_000:] = -np.arange(1, 1_001_001)
    for _ in range(5):
        with pytest.raises(RuntimeError, match=f"^{name}: -1 is negative$"):
            getattr(kernels(), name)(x)


def test_any_error_with_a_text_will_do():
    with pytest.raises(RuntimeError, match=r"^divide: no quotient$"):
        kernels().divide([1], [0])


def test_an_index_out_of_range_is_caught():
    with pytest.raises(IndexError, match="cpp_append: index -1 is out of range for size 1"):
        kernels().cpp_append(f32([[0]]), f32([[1]]), [-1])
    with pytest.raises(RuntimeError, match=r"type: the kernel panicked: .*out of bounds"):
        kernels().type(f32([0]), 1)


def test_a_result_of_the_wrong_shape_is_an_error():
    with pytest.raises(RuntimeError, match=r"gave y the shape \[2\], and not \[3\]"):
        kernels().wrong_length(f32([1, 2, 3]))


def test_an_op_with_no_cpu_kernel_says_so():
    with pytest.raises(RuntimeError, match="only_cuda: it has no kernel for the CPU"):
        kernels().only_cuda(f32([1]))
