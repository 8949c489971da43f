"""Programs that outlive their trace: `jax.export`, and the persistent compile cache."""

import jax
import jax.numpy as jnp
import jax_support as ref
import numpy as np
import pytest
from jax import export
from jax_support import assert_alike, loss_of, normal
from support import load_text
from support.processes import run_script

from opsmith import ops

SCALED = """
- op: scaled
  dtypes: {{T: [float32]}}
  args: {{x: "T[...]"}}
  returns: {{y: "T[...]"}}
  formula: y = {} * x * x
"""


def symbolic(*shapes):
    scope = export.SymbolicScope()
    return [
        jax.ShapeDtypeStruct(export.symbolic_shape(it, scope=scope), "float32") for it in shapes
    ]


def prints(code, *args):
    return run_script(code, *args).stdout.splitlines()


def test_symbolic_shapes_forward_and_backward():
    def both(function):
        mapped = jax.vmap(jax.grad(loss_of(function), (0, 1)), (0, None))
        return lambda x, w: (function(x, w), mapped(x, w))

    exported = export.export(jax.jit(both(ops.rms_norm)))(*symbolic("b, n", "n"))
    for b, n in (1, 3), (5, 8):
        args = normal(b, n), normal(n)
        assert_alike(exported.call(*args), jax.jit(both(ref.rms_norm))(*args))


def test_a_symbolic_size_in_a_shape_rule_and_as_an_attribute():
    def pooled(x):
        return (
            ops.avg_pool1d(x, 2, 2),
            ops.avg_pool1d(x, x.shape[-1]),
            ops.muladd(x, x, 1 - x.shape[0]),
        )

    exported = export.export(jax.jit(pooled))(*symbolic("b, 2 * n"))
    assert [str(it.shape) for it in exported.out_avals] == ["(b, n)", "(b, 1)", "(b, 2*n)"]
    x = normal(3, 6)
    want = x.reshape(3, 3, 2).mean(-1), x.mean(-1, keepdims=True), x * x - 2
    assert_alike(exported.call(x), want)


def test_what_symbols_hide_is_checked_when_the_program_runs():
    exported = export.export(jax.jit(ops.rms_norm))(*symbolic("b, n", "m"))
    with pytest.raises(jax.errors.JaxRuntimeError, match="rms_norm: weight has 4 elements"):
        exported.call(normal(2, 3), normal(4)).block_until_ready()


def test_another_process_runs_a_sharded_export_and_its_gradient(tmp_path):
    mesh = jax.sharding.Mesh(np.array(jax.devices()), ("a",))
    x = jax.device_put(jnp.ones((8, 2)), jax.NamedSharding(mesh, jax.P("a")))
    exported = export.export(jax.jit(lambda x, w: ops.rms_norm(x, w, 0.0)))(x, jnp.ones(2))
    (tmp_path / "program").write_bytes(exported.serialize(vjp_order=1))
    code = """
        import sys, opsmith.ops, jax, numpy as np
        jax.config.update("jax_num_cpu_devices", 4)
        mesh = jax.sharding.Mesh(np.array(jax.devices()), ("a",))
        x = jax.device_put(np.ones((8, 2), "float32"), jax.NamedSharding(mesh, jax.P("a")))
        call = jax.export.deserialize(bytearray(open(sys.argv[1], "rb").read())).call
        step = jax.jit(jax.grad(lambda x, w: call(x, w).sum(), (0, 1))).lower(x, x[0]).compile()
        print(step(x, x[0])[1], "all-gather" in step.as_text())
    """
    assert prints(code, tmp_path / "program") == ["[8. 8.] False"]


def test_an_edited_spec_is_a_new_op_in_this_process_and_in_the_next(tmp_path):
    old, new = (load_text("edited", SCALED.format(factor)) for factor in (2, 3))
    step = [jax.jit(jax.value_and_grad(library.scaled)) for library in (old, new)]
    assert (step[0](1.0), step[1](1.0)) == ((2, 4), (3, 6))

    (tmp_path / "program").write_bytes(export.export(step[0])(1.0).serialize())
    for factor in 2, 3:
        (tmp_path / f"{factor}.yaml").write_text(SCALED.format(factor))
    code = """
        import os, sys, jax, opsmith
        os.chdir(sys.argv[1])
        jax.config.update("jax_compilation_cache_dir", "cache")
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
        jax.monitoring.register_event_listener(lambda name: name.endswith("hits") and print("hit"))
        exported = jax.export.deserialize(bytearray(open("program", "rb").read()))

        def show(function):
            try:
                print(*jax.block_until_ready(function(1.0)))
            except jax.errors.JaxRuntimeError as error:
                print(error)

        for spec in sys.argv[2:]:
            op = opsmith.load(spec, "edited").scaled
            show(jax.jit(jax.value_and_grad(op)))
            show(exported.call)
    """
    assert prints(code, tmp_path, "2.yaml") == ["2.0 4.0"] * 2
    edited, hit, stale, hit_again, cached, *_ = prints(code, tmp_path, "3.yaml", "2.yaml")
    assert (edited, cached, hit, hit_again) == ("3.0 6.0", "2.0 4.0", "hit", "hit")
    assert "its spec has changed since this program was exported" in stale
