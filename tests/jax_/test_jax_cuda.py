"""JAX's CUDA platform: lowering for it, and its handler on the stand-in. No GPU is involved."""

import jax
import jax_support as ref
import numpy as np
import pytest
from as_gpu import as_gpu
from jax import export
from jax_support import assert_alike, loss_of, normal
from jaxlib import xla_client
from support import stand_in
from support.on_stand_in import depends_on_order
from support.processes import run_script

from opsmith import _jax, ops


def test_the_handler_waits_for_the_cuda_plugin():
    waiting = {name for name, *_ in xla_client._custom_callback["CUDA"]}
    assert {_jax.TARGET, _jax.SHARDED_TARGET} <= waiting


def test_one_export_serves_both_platforms():
    step = jax.grad(loss_of(ops.rms_norm), (0, 1))
    args = normal(3, 5), normal(5)
    exported = export.export(jax.jit(step), platforms=("cpu", "cuda"))(*args)
    assert exported.mlir_module().count("custom_call @opsmith") == 2
    assert_alike(exported.call(*args), step(*args))


@pytest.mark.parametrize(("platform", "agrees"), [("cpu", "true"), ("cuda", "false")])
def test_only_the_cpus_shards_agree_on_an_error(platform, agrees):
    sharding = jax.NamedSharding(jax.sharding.Mesh(np.array(jax.devices()), ("a",)), jax.P("a"))
    args = jax.device_put((normal(8, 3), np.zeros(8, np.int32)), sharding)
    text = jax.jit(ops.cross_entropy).trace(*args).lower(lowering_platforms=(platform,)).as_text()
    assert f'[[0]], {agrees}]"' in text


def test_both_passes_with_a_mapped_weight():
    def step(function):
        return jax.jit(jax.value_and_grad(loss_of(jax.vmap(function)), (0, 1)))

    args = normal(2, 5, 19), normal(2, 19)
    with as_gpu():
        launches, waits = stand_in.count("launches"), stand_in.count("waits")
        assert_alike(step(ops.rms_norm)(*args), step(ref.rms_norm)(*args))
        assert stand_in.count("launches") >= launches + 4
        # The test's own handler waits once for each custom call.
        assert stand_in.count("waits") == waits + 2


def test_scratch_is_xlas_and_a_symbolic_size_is_not_read_from_the_device():
    def sum_rows(x, ids):
        return ops.segment_sum(x, ids, x.shape[1] - 3)

    rows, columns = export.symbolic_shape("rows, columns", constraints=["columns >= 4"])
    types = jax.ShapeDtypeStruct((rows, columns), "float16"), jax.ShapeDtypeStruct((rows,), "int32")
    allowed = [export.DisabledSafetyCheck.custom_call("as_gpu")]
    with as_gpu() as gpu:
        exported = export.export(jax.jit(sum_rows), disabled_checks=allowed)(*types)
        total = exported.call(np.ones((300, 4), np.float16), np.zeros(300, np.int32))
        assert total.tolist() == [[300] * 4]
    assert gpu.allocated and gpu.freed == gpu.allocated


def sum_rows(x, ids):
    with as_gpu():
        return np.asarray(jax.jit(lambda x, ids: ops.segment_sum(x, ids, 1))(x, ids))


def test_a_kernels_error_comes_from_the_next_call():
    x, ids = np.ones((300, 4), np.float32), np.zeros(300, np.int32)
    sum_rows(x, ids + 5)
    with pytest.raises(jax.errors.JaxRuntimeError, match="segment_sum: index 5 .* earlier call"):
        sum_rows(x, ids)


def test_xlas_flag_for_deterministic_ops():
    assert depends_on_order(sum_rows)
    code = "import test_jax_cuda as it; assert not it.depends_on_order(it.sum_rows)"
    run_script(code, XLA_FLAGS="--xla_gpu_deterministic_ops")
