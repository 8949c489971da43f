"""Standard ops against the libraries whose conventions they follow."""

import numpy as np
import pytest
import scipy.signal
import scipy.special
import torch
import torchvision
from support import FLOAT8, bfloat16, f32, f64, i64, references
from support.against_torch import assert_like, leaf
from support.cases import Random
from support.compare import assert_all_same, assert_close, assert_same, widen
from support.frameworks import by_name

from opsmith import ops


def test_lstm_is_pytorchs():
    torch.manual_seed(0)
    layer = torch.nn.LSTM(5, 19, batch_first=True, dtype=torch.float64)
    x, state = leaf(3, 11, 5), leaf(2, 1, 3, 19)
    output, (_, last_c) = layer(x, tuple(state))
    gates = x @ layer.weight_ih_l0.T + layer.bias_ih_l0 + layer.bias_hh_l0
    h, c = ops.lstm(gates, layer.weight_hh_l0, *state[:, 0])
    assert_like([h, c[:, -1]], [output, last_c[0]], [x, state, *layer.parameters()])


FILTERS = {
    "Butterworth": scipy.signal.butter(4, 0.3),
    "not normalised": (f64([1, 2]), f64([4, 1, 0.5, -0.2])),
    "no poles": (f64([1, 2, 3, 4, 5]), f64([2])),
}


@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize("n", [2, 300])
def test_lfilter_is_scipys(name, n):
    (b, a), x, upstream = FILTERS[name], Random(0)(3, n), Random(1)(3, n)
    y = scipy.signal.lfilter(b, a, x)
    assert_close(ops.lfilter(b, a, x), y)

    # The transpose of a filter is that filter, backwards in time.
    def backwards(numerator):
        return scipy.signal.lfilter(numerator, a, upstream[:, ::-1])[:, ::-1]

    def correlate(signal, taps):
        return f64(
            [(backwards([1])[:, k:] * signal[:, : max(n - k, 0)]).sum() for k in range(taps)]
        )

    expected = correlate(x, len(b)), -correlate(y, len(a)), backwards(b)
    gradients = by_name("numpy").gradients(ops.lfilter, b, a, x, upstream=[upstream])
    for got, want in zip(gradients, expected, strict=True):
        assert_close(got, want)


@pytest.mark.parametrize("aligned", [False, True])
@pytest.mark.parametrize("sampling_ratio", [-1, 2])
def test_roi_align_is_torchvisions(sampling_ratio, aligned):
    # Ordinary, the whole image, past each edge, outside, thinner than a pixel, and a point.
    corners = [
        [2.3, 1.1, 17.9, 12.2],
        [0, 0, 26, 18],
        [-7.3, -5.2, 9.1, 6.3],
        [15.7, 9.3, 41.1, 30.7],
        [50, 50, 60, 61],
        [3.2, 4.4, 3.5, 15.1],
        [6.6, 6.6, 6.6, 6.6],
    ]
    boxes = torch.tensor([[k % 2, *box] for k, box in enumerate(corners)], dtype=torch.float64)
    images, options = leaf(2, 3, 9, 13), (0.5, sampling_ratio, aligned)
    expected = torchvision.ops.roi_align(images, boxes, (3, 4), *options)
    assert_like([ops.roi_align(images, boxes, 3, 4, *options)], [expected], [images])


def test_roi_align_checks_the_image_of_a_box():
    with pytest.raises(IndexError, match=r"roi_align: index 2 .*\binput\b"):
        ops.roi_align(np.ones((2, 1, 4, 4)), f64([[2, 0, 0, 3, 3]]), 1, 1)


def test_a_split_axis_must_divide(framework):
    x, weight = np.ones((2, 6, 5), np.float32), np.ones(6, np.float32)
    with pytest.raises(ValueError, match=r"group_norm: x has 6 elements on axis 1.*groups is 4"):
        framework.call(ops.group_norm, x, 4, weight, weight)


def test_scatter_max_with_ties_and_an_empty_segment(framework):
    x, ids = f64([[1, 5], [3, 5], [3, 2], [-9, np.nan]]), i64([2, 2, 2, 0])
    expected = [[-9, np.nan], [-np.inf, -np.inf], [3, 5]]
    assert_same(framework.call(ops.scatter_max, x, ids, 3), expected)
    gradient = [[0, 0.5], [0.5, 0.5], [0.5, 0], [1, np.nan]]
    assert_all_same(framework.gradients(ops.scatter_max, x, ids, 3), [gradient])


def test_segment_softmax_is_a_softmax_of_each_segment():
    x, ids = leaf(40, 3), torch.tensor(Random(0).below(5, 40))
    expected = torch.zeros_like(x)
    for segment in range(5):
        expected[ids == segment] = (x[ids == segment] * 300).softmax(0)
    assert_like([ops.segment_softmax(x * 300, ids, 7)], [expected], [x])


def test_scatters_of_maxima_take_linear_work():
    """A search of all rows for each segment would take 10^12 steps."""
    n = 10**6
    x, ids = Random(0)(n, 1), np.random.default_rng(0).permutation(n)
    assert_same(ops.scatter_max(x, ids, n)[ids], x)
    assert_all_same(by_name("numpy").gradients(ops.scatter_max, x, ids, n), [np.ones_like(x)])
    assert_same(ops.segment_softmax(x, ids, n), np.ones_like(x))


@pytest.mark.parametrize("name", FLOAT8)
def test_quantized_groups_are_rounded_as_by_ml_dtypes(name):
    x = Random(0)(7, 3, 128).astype(np.float32)
    q, scale = ops.quantize_groups_fp8(x.reshape(7, -1), 128, name)
    largest = {"float8_e4m3fn": 448, "float8_e5m2": 57344}[name]
    assert_close(scale, widen(np.abs(x).max(-1)) / largest)
    assert q.dtype == name
    assert_same(q, (x / scale[..., None]).astype(name).reshape(7, -1))


def test_unpack_int4_of_every_byte():
    weight = ops.unpack_int4(np.arange(256, dtype=np.uint8), f64([0.5]))
    assert_same(
        weight, [(code - 8) / 2 for high in range(16) for low in range(16) for code in (low, high)]
    )


def llama_norm(x, weight, eps):
    """The steps of `LlamaRMSNorm` in transformers."""
    wide = x.float()
    return weight * (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + eps)).to(x.dtype)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_llama_rms_norm_rounds_before_the_weight(dtype):
    x, weight = (leaf(*it).detach().to(dtype).requires_grad_() for it in [(64, 256), (256,)])
    y, expected = ops.llama_rms_norm(x, weight, 1e-5), llama_norm(x, weight, 1e-5)
    # A float32 sum in another order can tip a value that is almost at a tie.
    assert (y != expected).float().mean() < 0.001
    assert (ops.rms_norm(x, weight, 1e-5) != expected).float().mean() > 0.1

    upstream = leaf(64, 256).detach().flip(0).to(dtype)
    grad_x, grad_weight = torch.autograd.grad(y, [x, weight], upstream)
    rounded = ops.llama_rms_norm(x.detach(), torch.ones_like(weight), 1e-5).double()
    wide = x.detach().double().requires_grad_()
    (slope,) = torch.autograd.grad(
        references.rms_norm(wide, weight.double(), 1e-5), wide, upstream.double()
    )
    unwrap = by_name("torch").unwrap
    assert_close(unwrap(grad_x), slope)
    assert_close(unwrap(grad_weight), (rounded * upstream).sum(0).detach())


def test_dropout_keeps_its_share_and_saves_no_mask():
    x, saved = torch.ones(1000, 1000, requires_grad=True), []
    with torch.autograd.graph.saved_tensors_hooks(lambda it: saved.append(it) or it, lambda it: it):
        y = ops.dropout_add(x, x, 0.25, 3)
    assert {it.data_ptr() for it in saved} <= {x.data_ptr()}
    assert abs((y == 1).float().mean() - 0.25) < 0.002
    assert torch.equal(torch.autograd.grad(y.sum(), x)[0], y)
    assert not torch.equal(ops.dropout_add(x, x, 0.25, 4), y)


def test_dropout_at_the_ends_of_its_range():
    x = f64([1, 2, np.inf])
    assert_same(ops.dropout_add(x, 1, 0.0, 0), x + 1)
    assert_same(ops.dropout_add(x, 1, 1.0, 0), [1, 1, 1])


def test_rotary_embedding_without_a_key(framework):
    positions, query, _, head_size, cache = Random(0).heads(5, 4)
    args = positions, query, None, head_size, cache
    expected, pull_back = by_name("torch").vjp(references.rotary_embedding, args)
    query_out, key_out = framework.call(ops.rotary_embedding, *args)
    assert key_out is None
    assert_close(query_out, expected[0])
    gradients = framework.gradients(ops.rotary_embedding, *args, upstream=[query, None])
    for got, want in zip(gradients, pull_back([query, None]), strict=True):
        assert_close(got, want)


@pytest.mark.parametrize("has_key", [True, False])
@pytest.mark.parametrize("is_neox", [True, False])
@pytest.mark.parametrize("name", ["numpy", "torch", "paddle"])
def test_rotary_embedding_in_place_on_slices_of_one_buffer(name, is_neox, has_key):
    framework, random = by_name(name), Random(0)
    qkv, cache = random(9, 8 * 24).astype(bfloat16), random(7, 16).astype(bfloat16)
    positions = random.below(7, 9)

    def arguments(positions, qkv, cache):
        return positions, qkv[:, :96], qkv[:, 96:144] if has_key else None, 24, cache, is_neox

    query_out, key_out = ops.rotary_embedding(*arguments(positions, qkv, cache))
    expected = np.hstack([query_out, key_out if has_key else qkv[:, 96:144], qkv[:, 144:]])
    tensors = list(map(framework.wrap, (positions, qkv, cache)))
    args = arguments(*tensors)
    results = ops.rotary_embedding_(*args)
    assert results.query_out is args[1] and results.key_out is args[2]
    assert_same(framework.unwrap(tensors[1]), expected)


def test_a_position_past_the_cache_is_an_index_error():
    _, *others = Random(0).heads(2, 4)
    with pytest.raises(IndexError, match=r"index 7 .*\bcos_sin_cache\b"):
        ops.rotary_embedding(i64([0, 7]), *others)


def test_merged_halves_are_the_whole_attention():
    scores, values = (30 * leaf(5, 3, 11)).detach().requires_grad_(), leaf(11, 19)

    def attend(keys):
        return scores[..., keys].softmax(-1) @ values[keys], scores[..., keys].logsumexp(-1)

    merged = ops.merge_attn_states(*attend(slice(4)), *attend(slice(4, None)))
    assert_like(merged, attend(slice(None)), [scores, values])


def test_merging_ignores_a_set_with_no_keys(framework):
    inf, nan = np.inf, np.nan
    prefix, prefix_lse = np.array([[nan], [2], [nan], [nan]], bfloat16), f32([-inf, 500, inf, inf])
    suffix, suffix_lse = np.array([[1], [inf], [3], [nan]], bfloat16), f32([-500, -inf, 7, -inf])
    args = prefix, prefix_lse, suffix, suffix_lse
    out, lse = framework.call(ops.merge_attn_states, *args)
    assert (out.dtype, lse.dtype) == (bfloat16, np.float32)
    assert_all_same([out, lse], [[[1], [2], [3], [0]], [-500, 500, 7, -inf]])
    first, second = f32([0, 1, 0, 0]), f32([1, 0, 1, 0])
    gradients = framework.gradients(ops.merge_attn_states, *args)
    assert_all_same(gradients, [first[:, None], first, second[:, None], second])


def test_soft_dtw_adds_up_every_path_that_a_band_allows():
    cost, gamma = Random(0).unit(4, 5), 0.3
    cost[3, 0] = cost[0, 3:] = cost[1, 4] = np.inf

    def paths(i, j):
        if min(i, j) < 0:
            return [[]] * (i == j)
        before = paths(i - 1, j) + paths(i, j - 1) + paths(i - 1, j - 1)
        return [[*path, 5 * i + j] for path in before]

    scores = f64([-cost.flat[path].sum() / gamma for path in paths(3, 4)])
    visits = f64([np.bincount(path, minlength=20) for path in paths(3, 4)])
    assert_close(ops.soft_dtw(cost, gamma), -gamma * scipy.special.logsumexp(scores))
    (alignment,) = by_name("numpy").gradients(ops.soft_dtw, cost, gamma)
    assert_close(alignment.ravel(), scipy.special.softmax(scores) @ visits)


@pytest.mark.parametrize("align_corners", [False, True])
@pytest.mark.parametrize("padding_mode", ["zeros", "border", "reflection"])
def test_grid_sample_is_pytorchs(padding_mode, align_corners):
    grid = 2 * leaf(2, 6, 19, 2).detach()
    grid[:, 0, :3] = torch.tensor([[-1, -1], [1, 1], [0, 1]])
    grid.requires_grad_()
    for size in (4, 8), (1, 2):
        args = leaf(2, 19, *size), grid, padding_mode, align_corners
        assert_like([ops.grid_sample(*args)], [references.grid_sample(*args)], args[:2])


def test_grid_sample_reads_nothing_for_a_place_far_outside():
    grid = f32([[[1e30, 0], [0, -1e30], [-3, 3]]])
    assert_same(ops.grid_sample(np.full((1, 2, 2), np.nan, np.float32), grid), [[[0, 0, 0]]])


@pytest.mark.parametrize("threshold", [0.0, 0.3, 0.5, 1.0])
def test_nms_is_torchvisions(threshold):
    boxes, scores = Random(0).boxes(300), Random(1)(300).round(1)
    # A box with no area, two that are the same, and one that is inside out.
    boxes[:4] = [0.5] * 4, boxes[9], boxes[9], [0.9, 0.9, 0.2, 0.2]
    scores[5:8] = np.nan, -np.inf, np.nan
    boxes, scores = torch.tensor(boxes), torch.tensor(scores)
    keep, count = ops.nms(boxes, scores, threshold)
    assert keep[:count].tolist() == torchvision.ops.nms(boxes, scores, threshold).tolist()
    assert (keep[count:] == -1).all()
