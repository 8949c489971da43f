"""Arrays, references in plain JAX, and comparisons of whole trees."""

import jax
import jax.numpy as jnp
import numpy as np


def normal(*shape, dtype=np.float32):
    return jax.device_put(np.random.default_rng(shape).standard_normal(shape).astype(dtype))


def rms_norm(x, weight, eps=1e-6):
    return x * jax.lax.rsqrt(jnp.mean(x * x, -1, keepdims=True) + eps) * weight


def moments(x, w, s):
    """`s` has the batch's shape, or no axes."""
    share = x[..., 0] * s * s
    total = (x * w * s[..., None]).reshape(-1, w.size).sum(0)
    return (x * x * w).sum(-1) * s, total, share if s.ndim else share.sum()


def loss_of(function):
    """A scalar in which each element of each result has a slope of its own."""

    def loss(*args):
        return sum(jnp.sin(result).sum() for result in jax.tree.leaves(function(*args)))

    return loss


def assert_alike(got, want, tolerance=2e-5):
    for a, b in zip(jax.tree.leaves(got), jax.tree.leaves(want), strict=True):
        assert (a.shape, a.dtype) == (b.shape, b.dtype)
        a, b = np.asarray(a, np.float64), np.asarray(b, np.float64)
        np.testing.assert_allclose(a, b, rtol=0, atol=tolerance * np.abs(b).max(initial=1))


def assert_transforms_alike(transform, op, reference, *args):
    assert_alike(jax.jit(transform(op))(*args), jax.jit(transform(reference))(*args))


def calls(function, *args):
    """The lines of the lowered program that run a kernel."""
    lines = jax.jit(function).lower(*args).as_text().splitlines()
    return [line for line in lines if "custom_call @opsmith" in line]
