import jax
import jax.numpy as jnp
import numpy as np

from support import as_tuple, is_float
from support.frameworks import Framework


class Jax(Framework):
    """The shared cases have 64-bit arrays. Other tests in the process keep JAX's default."""

    layouts = frozenset({"dense"})

    def call(self, op, *args):
        with jax.enable_x64():
            return super().call(op, *args)

    def wrap(self, value):
        if not isinstance(value, np.ndarray):
            return value
        with jax.enable_x64():
            return jax.device_put(value)

    def unwrap(self, tensor):
        assert isinstance(tensor, jax.Array)
        return np.asarray(tensor)

    def vjp(self, op, args):
        values = list(map(self.wrap, args))
        leaves = {at: values[at] for at, x in enumerate(args) if is_float(x)}

        def apply(leaves):
            return as_tuple(op(*(leaves.get(at, value) for at, value in enumerate(values))))

        with jax.enable_x64():
            results, pull_back_all = jax.vjp(apply, leaves)

        def pull_back(upstream):
            used = [at for at, g in enumerate(upstream) if g is not None]

            def apply_used(leaves):
                results = apply(leaves)
                return tuple(results[at] for at in used)

            with jax.enable_x64():
                # A result that is not used has no gradient, which is not the same as zeros.
                pull = (
                    pull_back_all if len(used) == len(results) else jax.vjp(apply_used, leaves)[1]
                )
                seeds = (jnp.asarray(self.wrap(upstream[at]), results[at].dtype) for at in used)
                (gradients,) = pull(tuple(seeds))
            return [self.unwrap(gradients[at]) for at in leaves]

        return self.unwrap_all(results), pull_back


FRAMEWORK = Jax()
