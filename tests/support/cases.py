"""The ops that run through the whole matrix, each with a reference and arguments of any size.

`make(random, b, n)` gives float64 arguments with `b` batch elements or rows, and a length of `n`.
`cargo xtask gpu-check` takes this file to where NumPy may be missing, hence the late imports.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F

from support import references as ref


@dataclass
class Case:
    name: str
    reference: Callable
    make: Callable
    library: str = "standard"
    shortest: int = 0
    fewest: int = 0
    # For a reference that loops in Python or takes quadratic memory.
    longest: int = 10**9
    differentiable: bool = True
    dtypes: tuple = ("float32", "float64", "bfloat16", "float16")
    gives_fp8: bool = False

    @property
    def op(self):
        from support import library

        return getattr(library(self.library), self.name.partition("/")[0])

    def arguments(self, b, n, dtype):
        from support import is_float

        return [x.astype(dtype) if is_float(x) else x for x in self.draw(Random(b, n), b, n)]

    def draw(self, random, b, n):
        return self.make(random, max(b, self.fewest), min(max(n, self.shortest), self.longest))


class Random:
    def __init__(self, *seed):
        import numpy

        self.arrays = numpy
        self.generator = numpy.random.default_rng(seed)

    def __call__(self, *shape):
        return self.generator.standard_normal(shape)

    def unit(self, *shape):
        return self.generator.uniform(0.05, 0.95, shape)

    def below(self, limit, *shape):
        return self.generator.integers(limit, size=shape)

    def boxes(self, count):
        corner = self.unit(count, 2)
        return self.arrays.concatenate([corner, corner + 0.1 + self.unit(count, 2)], 1)

    def targets(self, count, classes):
        return self.arrays.where(
            self.arrays.arange(count) % 4 == 1, -100, self.below(classes, count)
        )

    def state_space(self, b, steps, channels, states):
        u, delta = self(b, steps, channels), self.unit(b, steps, channels)
        a = -self.arrays.exp(self(channels, states))
        return u, delta, a, self(b, steps, states), self(b, steps, states)

    def bags(self, count, rows):
        offsets = self.arrays.concatenate([self.arrays.arange(1), self.below(4, count).cumsum(0)])
        return self.below(rows, offsets[-1]), offsets

    def bytes(self, *shape):
        return self.arrays.asarray(self.below(256, *shape), dtype=self.arrays.uint8)

    def heads(self, tokens, half):
        """Each has three elements that are not rotated."""
        size = 2 * half + 3
        query, key = self(tokens, 3 * size), self(tokens, 2 * size)
        return self.below(7, tokens), query, key, size, self(7, 2 * half)

    def regions(self, count, height, width):
        """In quarters of a pixel. They are integers, as they have no gradient."""
        x1, y1 = self.below(4 * width - 4, count), self.below(4 * height - 4, count)
        x2, y2 = x1 + (4 * width - x1) * 2 // 3, y1 + (4 * height - y1) * 2 // 3
        return self.arrays.stack([self.below(2, count), x1, y1, x2, y2], 1)

    def segments(self, rows):
        """The ids, and how many segments they have. None is empty."""
        count = min(rows, rows // 8 + 2)
        others = self.below(max(count, 1), rows - count)
        return self.arrays.concatenate([others, self.arrays.arange(count)]), count

    def gates(self, b, steps, hidden):
        weight = self(4 * hidden, hidden) / max(hidden, 1) ** 0.5
        return self(b, steps, 4 * hidden), weight, self(b, hidden), self(b, hidden)

    def stable_poles(self, order):
        return self.arrays.concatenate([1.5 + self.unit(1), self.unit(order) / order])

    def log_shares(self, b, n):
        """Each row's exponentials add up to about 1."""
        return self(b, n) - math.log(n + 1)

    def places(self, *shape):
        """Some are outside the image, and none is at a pixel's centre, where the slope jumps."""
        return (2 * self.below(96, *shape) - 95) / 64

    def detections(self, b, n):
        """Whole pixels, so that no rounding decides which boxes stay."""
        corner = self.below(12, b, n, 2)
        boxes = self.arrays.concatenate([corner, corner + 4 + self.below(8, b, n, 2)], 2)
        return 1.0 * boxes, self(b, n)


BASIC = [
    Case("muladd", lambda a, b, c: a * b + c, lambda r, b, n: (r(b, n), r(b, n), 2.0)),
    Case("muladd/outer", lambda a, b, c: a * b + c, lambda r, b, n: (r(b, 1, n), r(4, n), -0.3)),
    Case("silu", F.silu, lambda r, b, n: (3 * r(b, n),)),
    Case("swiglu", lambda gate, up: F.silu(gate) * up, lambda r, b, n: (r(b, n), r(b, n))),
    Case("swiglu/column", lambda gate, up: F.silu(gate) * up, lambda r, b, n: (r(b, n), r(b, 1))),
    Case("gelu", F.gelu, lambda r, b, n: (2 * r(b, n),)),
    Case(
        "gelu/tanh", lambda x, _: F.gelu(x, approximate="tanh"), lambda r, b, n: (r(b, n), "tanh")
    ),
    Case("rms_norm", ref.rms_norm, lambda r, b, n: (r(2, b, n), r(n))),
    Case("add_rms_norm", ref.add_rms_norm, lambda r, b, n: (r(b, n), r(b, n), r(n), 0.01)),
    Case("layer_norm", ref.layer_norm, lambda r, b, n: (r(b, n), r(n), r(n), 0.01)),
    Case("layer_norm/no-bias", ref.layer_norm, lambda r, b, n: (r(b, n), r(n), None, 0.01)),
    Case("softmax", lambda x: x.softmax(-1), lambda r, b, n: (3 * r(b, n),)),
    Case(
        "quantize_rows",
        ref.quantize_rows,
        lambda r, b, n: (r(b, n),),
        differentiable=False,
        dtypes=("float32", "bfloat16", "float16"),
    ),
    Case("silu_and_mul", ref.silu_and_mul, lambda r, b, n: (r(b, 2 * n),)),
    Case("rope", ref.rope, lambda r, b, n: (r(2, b, 2 * n), r(b, n), r(b, n))),
    Case(
        "cross_entropy",
        ref.cross_entropy,
        lambda r, b, n: (3 * r(b, n), r.targets(b, n)),
        shortest=1,
    ),
    Case("causal_conv1d", ref.causal_conv1d, lambda r, b, n: (r(b, 3, n), r(3, 4), r(3))),
    Case("avg_pool1d", F.avg_pool1d, lambda r, b, n: (r(b, 1, n), 4, 3), shortest=4),
    Case("avg_pool1d/gaps", F.avg_pool1d, lambda r, b, n: (r(b, 1, n), 1, 2), shortest=1),
    Case("box_iou", ref.box_iou, lambda r, b, n: (r.boxes(b), r.boxes(n))),
    Case("gaussian_sum", ref.gaussian_sum, lambda r, b, n: (r(b, 3), r(n, 3), r(n), 0.7)),
    Case("gaussian_sum/deep", ref.gaussian_sum, lambda r, b, n: (r(b, n), r(4, n), r(4), n + 1.0)),
    Case(
        "segment_sum",
        lambda x, ids, segments: x.new_zeros(segments, x.shape[1]).index_add(0, ids, x),
        lambda r, b, n: (r(b, n), r.below(b // 8 + 2, b), b // 8 + 3),
    ),
    Case("linear_scan", ref.linear_scan, lambda r, b, n: (r.unit(b, 6, n), r(b, 6, n))),
    Case(
        "linear_scan/long",
        ref.linear_scan,
        lambda r, b, n: (r.unit(n, 2), r(b, n, 2)),
        longest=2000,
    ),
    Case("selective_scan", ref.selective_scan, lambda r, b, n: r.state_space(b, 5, n, 4)),
    Case(
        "selective_scan/long",
        ref.selective_scan,
        lambda r, b, n: r.state_space(b, n, 3, 16),
        longest=2000,
    ),
    Case("dtw", ref.dtw, lambda r, b, n: (r.unit(b, 4, n),), shortest=1, longest=100),
]

QUANTIZED = {"differentiable": False, "dtypes": ("float32", "bfloat16", "float16"), "shortest": 1}

# A quick run takes these through only a part of the matrix.
FURTHER = [
    Case("rotary_embedding", ref.rotary_embedding, lambda r, b, n: r.heads(b, n)),
    Case(
        "rotary_embedding/interleaved",
        ref.rotary_embedding,
        lambda r, b, n: (*r.heads(b, n), False),
    ),
    # Its rounding to half precision has a test of its own.
    Case(
        "llama_rms_norm",
        ref.rms_norm,
        lambda r, b, n: (r(b, n), r(n)),
        dtypes=("float32", "float64"),
    ),
    Case("dropout_add", ref.dropout_add, lambda r, b, n: (r(b, n), r(b, n), 0.3, 2**40 + 5)),
    Case("dropout_add/outer", ref.dropout_add, lambda r, b, n: (r(b, 1), r(n), 0.5, -1)),
    Case(
        "quantize_groups_int8", ref.quantize_groups, lambda r, b, n: (r(b, 3 * n), n), **QUANTIZED
    ),
    Case(
        "quantize_groups_fp8",
        lambda x, size: ref.quantize_groups(x, size, "float8_e4m3fn"),
        lambda r, b, n: (r(b, 3 * n), n),
        gives_fp8=True,
        **QUANTIZED,
    ),
    Case("unpack_int4", ref.unpack_int4, lambda r, b, n: (r.bytes(b, 3 * n), r(b, 3))),
    Case(
        "group_norm",
        torch.group_norm,
        lambda r, b, n: (r(b, 6, n), 2, r(6), r(6), 0.01),
        shortest=1,
    ),
    Case(
        "roi_align",
        ref.roi_align,
        lambda r, b, n: (r(2, n, 5, 7), r.regions(b, 5, 7), 2, 3, 0.25, 2),
        longest=100,
    ),
    Case("scatter_max", ref.scatter_max, lambda r, b, n: (r(b, n), *r.segments(b))),
    Case("segment_softmax", ref.segment_softmax, lambda r, b, n: (3 * r(b, n), *r.segments(b))),
    Case("lstm", ref.lstm, lambda r, b, n: r.gates(b, 4, n), longest=100),
    Case("lfilter", ref.lfilter, lambda r, b, n: (r(3), r.stable_poles(3), r(b, n)), longest=500),
    Case(
        "geglu",
        lambda gate, up, kind: F.gelu(gate, approximate=kind) * up,
        lambda r, b, n: (2 * r(b, n), r(b, n), "tanh"),
    ),
    # Weights of another dtype have a test of their own.
    Case("mixed_rms_norm", ref.mixed_rms_norm, lambda r, b, n: (r(b, n), r(n), 0.01, 1.0)),
    Case(
        "mixed_add_rms_norm",
        ref.mixed_add_rms_norm,
        lambda r, b, n: (r(b, n), r(b, n), r(n), 0.01, 1.0),
    ),
    Case("mixed_layer_norm", ref.layer_norm, lambda r, b, n: (r(b, n), r(n), r(n), 0.01)),
    Case(
        "cross_entropy/smooth-capped",
        ref.cross_entropy,
        lambda r, b, n: (3 * r(b, n), r.targets(b, n), -100, 0.1, 4.0),
        shortest=1,
    ),
    Case("kl_div", ref.kl_div, lambda r, b, n: (r.log_shares(b, n), r.unit(b, n) / (n + 1))),
    Case("js_div", ref.js_div, lambda r, b, n: (r.log_shares(b, n), r.log_shares(b, n), 0.3)),
    Case(
        "merge_attn_states",
        ref.merge_attn_states,
        lambda r, b, n: (r(b, n), 2 * r(b), r(b, n), 2 * r(b)),
    ),
    Case("soft_dtw", ref.soft_dtw, lambda r, b, n: (r.unit(b, 4, n), 0.5), shortest=1, longest=30),
    Case(
        "adamw_step",
        ref.adamw_step,
        lambda r, b, n: (r(b, n), r(b, n), r(b, n), r.unit(b, n), 3, 0.1, 0.8, 0.95, 0.01, 0.2),
        differentiable=False,
    ),
    Case(
        "grid_sample",
        ref.grid_sample,
        lambda r, b, n: (r(b, 3, 5, 7), r.places(b, 2, n, 2)),
        longest=500,
    ),
    Case(
        "nms",
        ref.nms,
        lambda r, b, n: (*r.detections(b, n), 0.5),
        differentiable=False,
        longest=100,
    ),
]
STANDARD = BASIC + FURTHER

# Kinds of op that the standard library lacks, built as a user's would be.
CUSTOM = [
    Case(
        "conv2d",
        lambda x, weight, stride: F.conv2d(x, weight, stride=stride, padding=1),
        lambda r, b, n: (r(b, 2, 4, n), r(3, 2, 3, 3), 2),
        "custom",
        shortest=1,
    ),
    Case(
        "max_pool1d",
        lambda x, size, stride: x.unfold(-1, size, stride).amax(-1),
        lambda r, b, n: (r(b, n), 3, 2),
        "custom",
        shortest=3,
    ),
    Case("embedding_bag", ref.embedding_bag, lambda r, b, n: (r(7, n), *r.bags(b, 7)), "custom"),
    Case(
        "scale_groups",
        lambda x, scale, shift: x * scale.repeat_interleave(3, -1) + shift.tile(scale.shape[-1]),
        lambda r, b, n: (r(b, 3 * n), r(b, n), r(3)),
        "custom",
        shortest=1,
    ),
    Case(
        "moving_average",
        ref.moving_average,
        lambda r, b, n: (r(b, n), r.unit(b)),
        "custom",
        longest=2000,
    ),
    Case(
        "causal_attention",
        ref.causal_attention,
        lambda r, b, n: (r(b, n, 4), r(b, n, 4), r(b, n, 3)),
        "custom",
        longest=200,
    ),
    Case(
        "hidden_markov",
        ref.hidden_markov,
        lambda r, b, n: (r(b, 4, n), r(n, n)),
        "custom",
        shortest=1,
        longest=100,
    ),
    Case(
        "standardize_columns",
        ref.standardize_columns,
        # Broadcast rows have no variance, where the mean's rounding grows by 1 / sqrt(eps).
        lambda r, b, n: (r(b, n), 0.01),
        "custom",
        fewest=4,
    ),
]

CASES = {case.name: case for case in STANDARD + CUSTOM}
DIFFERENTIABLE = [name for name, case in CASES.items() if case.differentiable]
