import weakref

import pytest
import torch
from torch.autograd import forward_ad
from torch.utils.flop_counter import FlopCounterMode

pytestmark = pytest.mark.usefixtures("torch_path")


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_a_result_is_fresh_and_row_major(ops, dtype):
    x = torch.arange(8, dtype=dtype).reshape(2, 4)[:, 1:].T
    y = ops.product(x, torch.tensor(2, dtype=torch.int8).expand(2))
    assert (type(y), y.dtype, y.tolist()) == (torch.Tensor, dtype, [[2, 10], [4, 12], [6, 14]])
    assert y.stride() == (2, 1)
    assert y.resize_(100)[5] == 14


def test_empty_tensors_and_those_with_no_axes(ops):
    assert ops.product(torch.ones(3, 0), torch.tensor(2.0)).shape == (3, 0)
    assert ops.product(torch.tensor(3.0), torch.tensor(True)).tolist() == 3


def test_values_that_are_not_those_in_memory(ops):
    negated = torch.tensor([1 + 2j, 3 + 4j]).conj().imag
    assert negated.is_neg()
    assert ops.product(negated, 2).tolist() == [-4, -8]
    assert ops.affine(torch._efficientzerotensor(2), shift=1).tolist() == [1, 1]


def test_a_negative_bit_in_a_leaf_and_in_an_incoming_gradient(ops):
    x = torch._neg_view(torch.tensor([1.0, 2.0])).requires_grad_()
    ops.product(x, x).backward(torch._neg_view(torch.tensor([3.0, 5.0])))
    assert x.grad.tolist() == [6, 20]


def without_memory():
    x = torch.ones(4)
    x.untyped_storage().resize_(0)
    return x


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: torch.ones(2).to_sparse(), "has the layout torch.sparse_coo"),
        (lambda: torch.ones(2, 2).to_sparse_csr(), "has the layout torch.sparse_csr"),
        (lambda: torch.nested.nested_tensor([torch.ones(2)]), "is a nested tensor"),
        (lambda: torch.nested.nested_tensor([torch.ones(2)], layout=torch.jagged), "is a nested"),
        (lambda: torch.ones(2, dtype=torch.complex64), "is complex64, which"),
        (lambda: torch.ones(2, dtype=torch.uint16), "is uint16, which"),
        (without_memory, "has lost its memory"),
    ],
)
def test_a_tensor_with_no_plain_values_on_the_cpu(ops, make, message, capfd):
    with pytest.raises(TypeError, match=f"^product: b {message}"):
        ops.product(torch.ones(()), make())
    assert capfd.readouterr().err == ""


class Tagged(torch.Tensor):
    pass


def test_a_subclass_keeps_its_type_and_its_gradient(ops):
    x = torch.tensor([2.0], requires_grad=True)
    results = ops.powers(x.as_subclass(Tagged))
    assert [type(result) for result in results] == [Tagged] * 3
    results.cube.backward()
    assert x.grad.tolist() == [12]
    assert type(ops.product(torch.nn.Parameter(x), x)) is torch.Tensor


def test_a_subclass_may_take_over_the_call(ops):
    class Spy(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            return function, args[1]

    b = torch.ones(1)
    assert ops.product(torch.ones(1).as_subclass(Spy), b) == (torch.ops.calls.product.default, b)


@pytest.mark.parametrize(
    "mode",
    [
        lambda: torch.device("meta"),
        lambda: torch.autocast("cpu"),
        lambda: FlopCounterMode(display=False),
        torch.inference_mode,
        forward_ad.dual_level,
    ],
)
def test_modes_that_change_nothing(ops, mode):
    x = torch.tensor([3.0])
    with mode():
        y = ops.product(x, x)
    assert (y.dtype, y.tolist()) == (torch.float32, [9])


def test_a_call_keeps_no_tensor_alive(ops):
    x = torch.ones(2, requires_grad=True)
    tensors = [x, ops.product(x.detach(), 1), *ops.growth(x)]
    alive = [weakref.ref(tensor) for tensor in tensors]
    del x, tensors
    assert [tensor() for tensor in alive] == [None] * 4
