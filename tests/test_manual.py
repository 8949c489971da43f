"""The examples in the README and the docs, built from the pages' own text."""

from math import inf, nan

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from support import bfloat16, code_blocks, f32, f64, i64, library
from support.cases import Case
from support.compare import assert_all_same, assert_close, assert_same, check_case


def upsample_filter(x, taps):
    return F.pad(F.conv_transpose1d(x[:, None], taps[None, None], stride=2)[:, 0], (0, 2))


def discounted_returns(reward, gamma):
    step = torch.arange(reward.shape[-1], dtype=reward.dtype)
    return reward @ (gamma ** (step[:, None] - step)).tril()


def forward_algorithm(emit, move):
    alphas = [emit[:, 0]]
    for step in emit.unbind(1)[1:]:
        alphas.append(step + (alphas[-1][..., None] + move).logsumexp(1))
    return torch.stack(alphas, 1)


def huber_loss(x, target, delta):
    return F.huber_loss(x, target, reduction="none", delta=delta).mean(-1)


def holt_smoothing(x, alpha, beta):
    levels, trends = [x[:, 0]], [torch.zeros_like(x[:, 0])]
    for seen in x.unbind(1)[1:]:
        levels.append(alpha * seen + (1 - alpha) * (levels[-1] + trends[-1]))
        trends.append(beta * (levels[-1] - levels[-2]) + (1 - beta) * trends[-1])
    return torch.stack(levels, 1), torch.stack(trends, 1)


def example(name, reference, make):
    return Case(name, reference, make, "manual")


EXAMPLES = [
    example("log_softmax", lambda x, t: (x / t).log_softmax(-1), lambda r, b, n: (r(b, n), 0.7)),
    example("column_energy", lambda x: x.square().sum(0), lambda r, b, n: (r(b, n),)),
    example("downsample", lambda x, step: x[:, ::step], lambda r, b, n: (r(b, n), 3)),
    example("total_variation", lambda x: x.diff().abs().sum(-1), lambda r, b, n: (r(b, n),)),
    example("upsample_filter", upsample_filter, lambda r, b, n: (r(b, n), r(5))),
    example("discounted_returns", discounted_returns, lambda r, b, n: (r(b, n), 0.9)),
    example("forward_algorithm", forward_algorithm, lambda r, b, n: (r(b, 4, n), r(n, n))),
    example("huber_loss", huber_loss, lambda r, b, n: (r(b, n), r(b, n), 0.8)),
    example("channel_shuffle", F.channel_shuffle, lambda r, b, n: (r(b, 6, n), 2)),
    example("holt_smoothing", holt_smoothing, lambda r, b, n: (r(b, n), 0.6, 0.3)),
]


@pytest.fixture(scope="module")
def ops():
    return library("manual")


def test_every_example_has_a_test(ops):
    tested = [name for name in globals() if name.startswith("test_")]
    tested += [f"test_{case.name}" for case in EXAMPLES]
    assert [name for name in ops.__all__ if f"test_{name}" not in tested] == []


@pytest.mark.parametrize("dtype", ["float32", "float64", "bfloat16"])
@pytest.mark.parametrize("case", EXAMPLES, ids=lambda case: case.name)
def test_against_a_reference(framework, case, dtype):
    check_case(framework, case, dtype)


def test_apply_gain(framework, ops):
    y = framework.call(ops.apply_gain, np.array([[1, 2], [3, 4]], bfloat16), f32([0.5, 4]))
    assert y.dtype == bfloat16
    assert_same(y, [[0.5, 8], [1.5, 16]])


def test_masked_mean(framework, ops):
    x, keep = f32([[1, 2, 9], [4, 8, 0]]), np.array([True, True, False])
    assert_same(framework.call(ops.masked_mean, x), [4, 4])
    assert_same(framework.call(ops.masked_mean, x, keep, 5.0), [1.5, 5])
    gradients = framework.gradients(ops.masked_mean, x, keep, 5.0)
    assert_all_same(gradients, [[[0.5, 0.5, 0], [0, 0, 0]]])


def test_bag_max(framework, ops):
    args = f32([[1, 6], [3, 2], [5, 4]]), i64([0, -1, 1, 2, -1]), i64([0, 3, 4, 5])
    assert_same(framework.call(ops.bag_max, *args), [[3, 6], [5, 4], [-inf, -inf]])
    assert_all_same(framework.gradients(ops.bag_max, *args), [[[0, 1], [1, 0], [1, 1]]])


def test_histogram(framework, ops):
    x = f32([0, 0.3, 0.26, 0.99, 1, -0.1, nan])
    assert_all_same(framework.call(ops.histogram, x, 4), [[1, 2, 0, 1], 3])


def test_to_float8(ops):
    x = f32([1, 2.2, -7])
    assert_same(ops.to_float8(x, 2.0).astype(np.float32), [0.5, 1.125, -3.5])
    assert_same(ops.to_float8(x, 2.0, "float8_e5m2").astype(np.float32), [0.5, 1, -3.5])


def test_scale_heads(ops):
    query, key = f32([[2, -2], [4, 4]]), f32([[0.5, 0.5]])
    alone = ops.scale_heads(query)
    assert (alone.key_out, alone.energy) == (None, None)
    assert_close(alone.query_out, [[1, -1], [1, 1]])
    both = ops.scale_heads(query, key, with_energy=True)
    assert_close(both.key_out, [[1, 1]])
    assert_same(both.energy, [4, 16])


def test_scale_heads_(ops):
    query = f32([[2, -2], [4, 4]])
    ops.scale_heads_(query)
    assert_close(query, [[1, -1], [1, 1]])


def test_rounded_scale(ops):
    x, weight = np.random.default_rng(0).normal(size=(2, 100)).astype(bfloat16)
    rounded = (x.astype(np.float32) * np.float32(0.3)).astype(bfloat16)
    assert_same(ops.rounded_scale(x, weight, 0.3), rounded * weight)


def test_word_dropout(ops):
    y = ops.word_dropout(np.ones((40, 50, 3), np.float32), 0.75, 1)
    assert set(map(tuple, y.reshape(-1, 3))) == {(0, 0, 0), (4, 4, 4)}
    assert 0.7 < (y == 0).mean() < 0.8
    assert (y[0] != y[1]).any()


def test_box_average(ops):
    x = f64([0, 1, 4, 9, 16])
    # The second box's last sample lies outside.
    expected = [np.interp(at, range(5), x).mean() for at in ([0.75, 1.25], [3.5])]
    assert_close(ops.box_average(x, f64([0.5, 3]), f64([1, 2]), 2), expected)


def test_farthest_member(ops):
    radius, member = ops.farthest_member(f32([1, 5, 2, 5]), i64([0, 1, 0, 1]), 2)
    assert_all_same([radius, member], [[2, 5], [2, 1]])


def test_solve_lower(ops):
    a, b = f64([[2, 9, 9], [1, 4, 9], [-1, 3, 5]]), f64([1, 2, 3])
    assert_close(ops.solve_lower(a, b), np.linalg.solve(np.tril(a), b))


def test_cube_root(ops):
    assert_close(ops.cube_root(f64([-8, 27])), [-2, 3])
    x = torch.tensor([-8, 0.5, 27], dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(ops.cube_root, x)
    assert torch.autograd.gradgradcheck(ops.cube_root, x)


def test_the_readme(tmp_path, monkeypatch):
    (spec,), (script,) = code_blocks("README.md", "yaml"), code_blocks("README.md", "python")
    (tmp_path / "ops.yaml").write_text(spec, encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(script, names)
    x = names["x"].detach().double().requires_grad_()
    F.rms_norm(x, x.shape[-1:], eps=1e-6).sum().backward()
    assert_close(names["x"].grad.numpy(), x.grad)
