"""Paddle beside the other frameworks, in any order, and with its proxy of `torch`."""

from itertools import permutations

import pytest
from paddle_support import run_python
from support import quick

CHECK_PADDLE = """
from paddle.jit.dy2static.utils import TransformOptions
assert hasattr(muladd, TransformOptions.TRANSFORM_OPTIONS_ATTR_NAME)
x = paddle.to_tensor([3.0], stop_gradient=False)
muladd(x, x, 1.0).backward()
assert x.grad.item() == 6
"""
CHECK_TORCH = """
x = torch.tensor([3.0], requires_grad=True)
muladd(x, x, 1.0).backward()
assert type(x).__module__ == "torch" and x.grad.item() == 6
assert torch.ops.opsmith.muladd(x, x, 1.0).item() == 10
"""
CHECK_JAX = "assert jax.jit(jax.grad(lambda x: muladd(x, x, 1.0)))(3.0) == 6\n"
CHECK_PROXY = "assert muladd(torch.ones([1]), torch.ones([1]), 1.0).place.is_cpu_place()\n"

OPS = "from opsmith.ops import muladd"
IMPORTS = [OPS, "import paddle", "import torch", "import jax"]
ORDERS = list(permutations(IMPORTS))


@pytest.mark.parametrize("order", quick([ORDERS[0]], ORDERS[::5]), ids=", ".join)
def test_three_frameworks(order):
    run_python("\n".join(order) + CHECK_PADDLE + CHECK_TORCH + CHECK_JAX)


NO_TORCH = "import sys\nassert not {'opsmith._torch', 'torch._C'} & set(sys.modules)\n"
COMPAT = {
    "global": f"import paddle\npaddle.enable_compat()\nimport torch\n{OPS}\n"
    + (CHECK_PROXY + CHECK_PADDLE + NO_TORCH),
    "scoped, after torch": "import torch, paddle\npaddle.enable_compat(scope={'opsmith'})\n"
    + (OPS + CHECK_PADDLE + CHECK_TORCH),
    "global, after the library": f"{OPS}\nimport paddle\npaddle.enable_compat()\nimport torch\n"
    + (CHECK_PROXY + NO_TORCH + "paddle.disable_compat()\nimport torch\n" + CHECK_TORCH),
    # While the proxy is global, PyTorch cannot find its own modules, and even `torch.tensor` fails.
    "global, after torch": f"import torch, paddle\npaddle.enable_compat()\n{OPS}\nimport torch\n"
    + (CHECK_PROXY + CHECK_PADDLE + "paddle.disable_compat()\nimport torch\n" + CHECK_TORCH),
    "scoped": f"import paddle\npaddle.enable_compat(scope={{'opsmith'}})\n{OPS}"
    + (CHECK_PADDLE + NO_TORCH + "import torch\n" + CHECK_TORCH),
}


@pytest.mark.parametrize("name", quick(list(COMPAT)[:2], COMPAT))
def test_compat(name):
    run_python(COMPAT[name])
