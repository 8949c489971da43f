"""`uniform`, and the `batch_index` that counts for it."""

import jax
import numpy as np
import pytest
import torch
from support import i64, references
from support.cases import Random
from support.compare import assert_close, assert_same
from support.frameworks import by_name

# The known answers of Random123: a counter, a key, and the words that they give.
PHILOX = [
    ([0] * 4, [0] * 2, [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]),
    ([2**32 - 1] * 4, [2**32 - 1] * 2, [0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD]),
    (
        [0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344],
        [0xA4093822, 0x299F31D0],
        [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1],
    ),
]


def test_uniform_is_philox(on_each_device):
    """`uniform` reaches only the first of the known answers. The others prove its reference."""
    noise = on_each_device("forms").noise
    for counter, key, words in PHILOX:
        assert_same(torch.stack(references.philox(key, torch.tensor(counter))), words)
    assert_same(noise(np.arange(4), 0) * 2**24, i64(PHILOX[0][2]) >> 8)

    scattered = np.random.default_rng(0).integers(-(2**63), 2**63, 100)
    counters = np.concatenate([np.arange(-9, 70), 2**34 + np.arange(-5, 5), scattered])
    for seed in (1, -1, 0x299F31D0A4093822):
        assert_same(noise(counters, seed), references.uniform(seed, torch.tensor(counters)))


def test_batch_index_counts_in_the_broadcast_batch(caller, own):
    x, weight = np.broadcast_to(Random(0)(2, 1, 4), (2, 3, 4)).copy(), Random(1)(4)
    places = np.arange(6.0).reshape(2, 3, 1)
    assert_close(caller.call(own.numbered, x, weight), x * weight * places)
    expected = weight * places, (x * places).sum((0, 1))
    for got, want in zip(caller.gradients(own.numbered, x, weight), expected, strict=True):
        assert_close(got, want)


@pytest.mark.parametrize(("name", "vmap"), [("torch", torch.vmap), ("jax", jax.vmap)])
def test_under_vmap_each_call_has_its_own_batch(own, name, vmap):
    y = by_name(name).call(vmap(own.numbered, (0, None)), np.ones((2, 3, 1)), np.ones(1))
    assert_same(y[..., 0], [[0, 1, 2]] * 2)
