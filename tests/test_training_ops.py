"""The norms, losses and optimizer of a training step, against PyTorch, SciPy and transformers."""

from math import inf, log

import numpy as np
import pytest
import scipy.spatial.distance
import scipy.special
import torch
import torch.nn.functional as F
from support import FULL, as_tuple, bfloat16, f32, f64, i64, references
from support.against_torch import assert_like, leaf
from support.cases import CASES, Random
from support.compare import assert_all_same, assert_close, assert_same, widen
from support.frameworks import by_name

from opsmith import ops

needs_transformers = pytest.mark.skipif(not FULL, reason="transformers is slow to import")


def test_geglu_of_two_halves_is_gelu_and_mul():
    x = leaf(5, 38)
    gate, up = x.chunk(2, -1)
    assert_like([ops.geglu(gate, up)], [F.gelu(gate) * up], [x])


@pytest.mark.parametrize("name", ["mixed_rms_norm", "mixed_add_rms_norm", "mixed_layer_norm"])
def test_half_activations_beside_float32_weights(framework, name):
    case = CASES[name]
    args = [x.astype(bfloat16) if np.ndim(x) == 2 else x for x in case.arguments(5, 67, np.float32)]
    expected, pull_back = by_name("torch").vjp(case.reference, list(map(widen, args)))
    results = as_tuple(framework.call(case.op, *args))
    assert {y.dtype.name for y in results} == {"bfloat16"}
    gradients = framework.gradients(case.op, *args, upstream=results)
    assert [g.dtype for g in gradients] == [x.dtype for x in args if np.ndim(x)]
    wanted = *expected, *pull_back(list(map(widen, results)))
    for got, want in zip((*results, *gradients), wanted, strict=True):
        assert_close(got, want)


def test_mixed_add_rms_norm_in_place():
    x, residual = Random(0)(2, 5, 67).astype(bfloat16)
    weight = f32(Random(1)(67))
    expected = ops.mixed_add_rms_norm(x, residual, weight)
    ops.mixed_add_rms_norm_(x, residual, weight)
    assert_all_same([x, residual], expected)


@needs_transformers
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
@pytest.mark.parametrize("family", ["llama", "gemma"])
def test_rms_norms_are_those_of_transformers(family, dtype):
    from transformers.models.gemma.modeling_gemma import GemmaRMSNorm
    from transformers.models.llama.modeling_llama import LlamaRMSNorm

    norm = LlamaRMSNorm(256, 1e-5).to(dtype) if family == "llama" else GemmaRMSNorm(256, 1e-5)
    norm.weight.data.copy_(leaf(256))
    x = leaf(64, 256).detach().to(dtype).requires_grad_()
    if family == "llama":
        y = ops.llama_rms_norm(x, norm.weight, 1e-5)
    else:
        y = ops.mixed_rms_norm(x, norm.weight, 1e-5, offset=1)
    expected, upstream = norm(x), x.detach().flip(0)
    torch.testing.assert_close(y, expected)
    # A float32 sum in another order can tip a value that is almost at a tie.
    assert dtype == torch.float32 or (y != expected).float().mean() < 0.001

    # Their gradient rounds after each step.
    ours, theirs = (torch.autograd.grad(it, [x, norm.weight], upstream) for it in (y, expected))
    for got, want in zip(ours, theirs, strict=True):
        allowed = max(2 * torch.finfo(want.dtype).eps, 1e-5) * want.abs().max().item()
        torch.testing.assert_close(got, want, rtol=0, atol=allowed)


@pytest.mark.parametrize(("smoothing", "softcap"), [(0.2, None), (1.0, None), (0.0, 0.5)])
def test_cross_entropy_with_one_option(smoothing, softcap):
    args = leaf(9, 67), torch.tensor(Random(0).below(3, 9)), 2, smoothing, softcap
    assert_like([ops.cross_entropy(*args)], [references.cross_entropy(*args)], args[:1])


def test_cross_entropy_with_a_masked_class():
    logits, target = f64([[0, -inf, 0]] * 2), i64([0, -100])
    assert_close(ops.cross_entropy(logits, target), [log(2), 0])
    assert_same(ops.cross_entropy(logits, target, label_smoothing=0.1), [inf, 0])
    assert_close(ops.cross_entropy(logits, target, softcap=1), [log(2 + np.exp(-1)), 0])
    for options in (), (-100, 0.1, 1.0):
        (gradient,) = by_name("numpy").gradients(ops.cross_entropy, logits, target, *options)
        assert_same(gradient != 0, [[True, False, True], [False] * 3])


@pytest.mark.parametrize("option", [{"label_smoothing": 1.5}, {"softcap": 0}])
def test_cross_entropy_refuses_a_wrong_option(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        ops.cross_entropy([1, 2], 0, **option)


def test_kl_div_of_a_log_target():
    args = leaf(5, 19), leaf(1, 5, 19), True
    assert_like([ops.kl_div(*args)], [references.kl_div(*args)], args[:2])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_divergences_with_classes_that_have_no_probability(dtype):
    p = f64([[0.5, 0.5, 0, 0], [0, 1, 0, 0], [0.25] * 4, [1, 1e-60, 1e-44, 0]])
    q = f64([[0.25, 0.25, 0.5, 0], [1, 0, 0, 0], [0.25] * 4, [1, 1e-44, 1e-60, 1e-60]])
    with np.errstate(divide="ignore"):
        log_p, log_q = np.log(p).astype(dtype), np.log(q).astype(dtype)
    kl = scipy.special.rel_entr(p, q).sum(1)
    assert_close(ops.kl_div(log_q, p.astype(dtype)), kl)
    assert_close(ops.kl_div(log_q, log_p, log_target=True), kl)
    assert_close(ops.js_div(log_q, log_p), scipy.spatial.distance.jensenshannon(p, q, axis=1) ** 2)

    gradients = by_name("numpy").gradients
    assert_close(gradients(ops.kl_div, log_q, log_p, True)[0], -p)
    for got, own in zip(gradients(ops.js_div, log_q, log_p), (q, p), strict=True):
        assert_close(got, scipy.special.rel_entr(own, (p + q) / 2) / 2)


def test_adamw_in_place_follows_pytorchs_optimizer():
    ours, theirs = leaf(7, 19), leaf(7, 19)
    optimizer, averages = torch.optim.AdamW([theirs]), torch.zeros(2, 7, 19, dtype=torch.float64)
    for step in range(1, 21):
        theirs.grad = theirs.detach().cos() * (step % 3)
        optimizer.step()
        with torch.no_grad():
            assert ops.adamw_step_(ours, ours.cos() * (step % 3), *averages, step)[0] is ours
    torch.testing.assert_close(ours, theirs, rtol=1e-12, atol=0)


def test_adamw_with_float32_averages_beside_a_half_parameter():
    param, grad, *others = CASES["adamw_step"].arguments(5, 67, np.float32)
    args = param.astype(bfloat16), grad.astype(bfloat16), *others
    expected = by_name("torch").call(references.adamw_step, *map(widen, args))
    results = ops.adamw_step_(*args)
    assert [y.dtype.name for y in results] == ["bfloat16", "float32", "float32"]
    for got, want in zip(results, expected, strict=True):
        assert_close(got, want)


def test_adamw_counts_steps_from_one():
    with pytest.raises(ValueError, match="step > 0"):
        ops.adamw_step(1, 1, 0, 0, step=0)
