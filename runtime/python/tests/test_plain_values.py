"""Attributes, the numbers and lists that stand for tensors, and what a wrong call raises."""

import copy
import pickle
import sys

import numpy as np
import pytest
import torch

X = np.array([1, 2], np.float32)


def test_attributes_go_by_position_or_by_name(ops):
    assert ops.affine(X).tolist() == [1, 2]
    assert ops.affine(X, X, 3.0, 10, True, "squared").tolist() == [8, 0]
    assert ops.affine(mode="squared", shift=-1, x=X).tolist() == [0, 3]


def test_an_attribute_may_be_any_number_of_its_kind(ops):
    assert ops.affine(X, None, 3, np.int8(1), np.True_).tolist() == [-2, -5]
    assert ops.affine(X, None, np.float16(0.5), torch.tensor(2)).tolist() == [2.5, 3]


@pytest.mark.parametrize(
    ("attribute", "error", "message"),
    [
        ({"scale": "2"}, TypeError, "scale must be a float, not str"),
        ({"scale": None}, TypeError, "scale must be a float, not None"),
        ({"scale": 1j}, TypeError, "scale must be a float, not complex"),
        ({"scale": torch.tensor(2.0)}, TypeError, "scale must be a float, not torch.Tensor"),
        ({"shift": 2.0}, TypeError, "shift must be an int, not float"),
        ({"shift": 2**63}, ValueError, "shift does not fit in int64"),
        ({"negate": 1}, TypeError, "negate must be a bool, not int"),
        ({"mode": "cubed"}, ValueError, 'mode must be "plain" or "squared", not "cubed"'),
        ({"mode": 0}, TypeError, 'mode must be "plain" or "squared", not int'),
    ],
)
def test_a_wrong_attribute(ops, attribute, error, message):
    with pytest.raises(error) as raised:
        ops.affine(X, **attribute)
    assert str(raised.value) == f"affine: {message}"


def test_with_no_arrays_the_results_are_numpys_widest(ops):
    floats, integers = ops.product([[1], [2]], (0.1, True)), ops.quotient(-7, [2])
    assert (floats.dtype, floats.tolist()) == (np.float64, [[0.1, 1], [0.2, 2]])
    assert (integers.dtype, integers.tolist()) == (np.int64, [-4])
    assert ops.product([[], []], 1).shape == (2, 0)


def test_an_error_that_a_call_handles_is_freed(ops):
    # An empty list has no first element.
    ops.product([], 1)
    before = sys.getallocatedblocks()
    for _ in range(10_000):
        ops.product([], 1)
    assert sys.getallocatedblocks() - before < 1_000


def test_a_number_keeps_the_precision_of_the_compute_type(ops):
    # As a float16, the factor would be infinite.
    y = ops.product(torch.tensor([2.0**-10], dtype=torch.float16), 2**20)
    assert (y.dtype, y.tolist()) == (torch.float16, [1024])


def holds_itself():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    ("value", "error", "message"),
    [
        ("12", TypeError, "b must be a tensor, not str"),
        (None, TypeError, "b must be a tensor, not None"),
        (range(2), TypeError, "b must be a tensor, not range"),
        ([1, None], TypeError, "b must hold numbers, not None"),
        ([X], TypeError, "b must hold numbers, not numpy.ndarray"),
        ([[1], [2, 3]], ValueError, "b is ragged"),
        ([1, [2]], ValueError, "b is ragged"),
        (holds_itself(), ValueError, "b is nested deeper than the limit of 32 axes"),
        ([[[[0] * 10**5] * 10**5] * 10**5] * 10**5, MemoryError, "b is too large"),
        (torch.ones(2), TypeError, "a is a NumPy array, but b is a PyTorch tensor"),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_what_cannot_stand_for_a_tensor(ops, value, error, message):
    with pytest.raises(error, match=f"^product: {message}"):
        ops.product(X, value)


def test_errors_from_a_kernel(ops):
    with pytest.raises(IndexError) as raised:
        ops.pick([[1, 2], [3, 4]], [0, -1])
    assert str(raised.value) == "pick: index -1 is out of range for x, which has size 2 on axis 1"
    with pytest.raises(ZeroDivisionError, match="^quotient: "):
        ops.quotient(1, 0)


@pytest.mark.usefixtures("torch_path")
@pytest.mark.parametrize("x", [np.array(1.0), torch.tensor(1.0).double()], ids=["numpy", "torch"])
def test_a_result_that_cannot_be_allocated(ops, x):
    with pytest.raises(MemoryError, match=f"^filled: cannot allocate {2**51} bytes"):
        ops.filled(x, 2**48)


def test_several_results_are_a_named_tuple(ops):
    results = ops.powers([-2, 3])
    assert results._fields == ("square", "cube", "positive")
    assert [result.tolist() for result in results] == [[4, 9], [-8, 27], [False, True]]


def test_ops_and_their_results_pickle(ops):
    assert pickle.loads(pickle.dumps(ops.powers)) is copy.deepcopy(ops.powers) is ops.powers
    assert pickle.loads(pickle.dumps(ops.powers(2))).cube == 8
