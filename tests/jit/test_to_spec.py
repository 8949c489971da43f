"""`jit.to_spec` gives ops that agree with the functions that they were printed from."""

import math
from typing import NamedTuple

import numpy as np
import pytest

import opsmith
from opsmith import jit

GAIN = np.linspace(0.5, 2, 6)


class Moments(NamedTuple):
    centre: np.ndarray
    spread: np.ndarray


def gelu(x):
    """The tanh form: "quoted", # and with a colon."""
    return 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


def layer_norm(x, weight, bias, eps=1e-5):
    centred = x - x.mean(axis=-1, keepdims=True)
    return centred / np.sqrt(x.var(axis=-1, keepdims=True) + eps) * weight + bias


def softmax(x):
    e = np.exp(x - np.max(x, axis=-1, keepdims=True))
    return e / e.sum(axis=-1)[..., None]


def moments(y, n):
    centre = (y * n).sum(-1) / y.shape[-1]
    return Moments(centre, np.abs(y - centre[:, None]).max(-1) - (-(y @ n)) ** 2)


def masked(x, keep, cap):
    y = np.where(keep & (x > -1), np.clip(x, -cap, cap), np.zeros_like(x))
    y[y < -0.5] = -0.5
    y *= 2
    return y, (x > 0).sum(axis=-1), np.argmax(x, axis=-1)


def narrow(a, b):
    return (a * b - (a - b)) // (b % 3)


CASES = {
    gelu: lambda draw, rows, n: (draw(rows, n),),
    layer_norm: lambda draw, rows, n: (draw(rows, n), draw(n), draw(n), 0.1 * n),
    softmax: lambda draw, rows, n: (draw(rows, n),),
    moments: lambda draw, rows, n: (draw(rows, n), draw(n)),
    masked: lambda draw, rows, n: (draw(rows, n), draw(rows, n) > -1, 0.2 * n),
    narrow: lambda draw, rows, n: tuple((40 * draw(2, rows, n)).astype(np.int8)),
}


def arguments(function, rows, n):
    rng = np.random.default_rng(n)
    return CASES[function](lambda *shape: rng.normal(size=shape), rows, n)


@pytest.fixture(scope="module")
def ops(tmp_path_factory):
    path = tmp_path_factory.mktemp("to_spec") / "printed.yaml"
    # In a square example, the axes cannot be told apart by their lengths.
    path.write_text("\n".join(jit.to_spec(it, *arguments(it, 4, 4)) for it in CASES))
    return opsmith.load(path)


@pytest.mark.parametrize("function", CASES)
def test_the_op_agrees_on_other_shapes(ops, function):
    args = arguments(function, 3, 7)
    with np.errstate(divide="ignore"):
        found, expected = getattr(ops, function.__name__)(*args), function(*args)
    if not isinstance(expected, tuple):
        found, expected = [found], [expected]
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-12, atol=1e-14, strict=True)


def test_the_op_has_a_gradient(ops):
    x, weight, bias, _ = arguments(layer_norm, 3, 7)
    upstream, direction = np.cos(x), np.sin(3 * x)
    _, pull_back = opsmith.vjp(ops.layer_norm, x, weight, bias)
    ends = [(layer_norm(x + h * direction, weight, bias) * upstream).sum() for h in (1e-6, -1e-6)]
    slope = (pull_back(upstream)[0] * direction).sum()
    assert slope == pytest.approx((ends[0] - ends[1]) / 2e-6, rel=1e-6)


def test_names_and_the_docstring_carry_over(ops):
    assert ops.moments(*arguments(moments, 2, 3))._fields == Moments._fields
    assert gelu.__doc__ in ops.gelu.__doc__


def test_the_text_reads_as_one_would_write_it():
    def rms_norm(x, weight, eps=1e-6):
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + eps) * weight

    assert jit.to_spec(rms_norm, np.ones((2, 8), "float32"), np.ones(8, "float32")) == (
        "- op: rms_norm\n"
        "  args:\n"
        "    x: T[..., n]\n"
        "    weight: T[n]\n"
        "    eps: float = 1e-06\n"
        "  returns:\n"
        "    y: T[..., n]\n"
        "  formula: |\n"
        "    mean = mean(x[i] ** 2 for i in range(n))\n"
        "    y[i] = x[i] / sqrt(mean + eps) * weight[i]\n"
    )


def test_results_whose_names_are_spelt_alike_are_all_kept():
    text = jit.to_spec(lambda x: {"a b": x + 1, "a_b": x * 2}, np.ones(3))
    assert text.endswith("    a_b = x + 1\n    out = x * 2\n")


def test_a_captured_array_becomes_an_argument():
    assert "GAIN: T[n]" in jit.to_spec(lambda x: (x * GAIN).sum(-1), np.ones((2, 6)))


def test_a_branch_on_a_size_stays_a_branch():
    def halve_wide(x):
        return x.sum(-1) / 2 if x.shape[-1] > 4 else x.sum(-1)

    assert "y = total / 2 if n > 4 else total" in jit.to_spec(halve_wide, np.ones((2, 6)))


def test_a_size_that_python_needed_is_required():
    def by_table(x):
        return x.sum(-1) * {6: 0.5, 7: 0.25}[x.shape[-1]]

    assert 'requires: ["n == 6"]' in jit.to_spec(by_table, np.ones((2, 6)))


def first_axis(x):
    return x.sum(axis=0)


def no_keepdims(x):
    return x - x.max(axis=-1)


def by_rows(x):
    return x.sum(axis=-1) / x.shape[0]


def shifted(x):
    return x[:, 1:] * 2


def product(x):
    return x @ x


def rounded(x):
    return x.astype(np.float16).astype(x.dtype) * 2


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (first_axis, "axis=-1"),
        (no_keepdims, "keepdims=True"),
        (by_rows, "the size of another axis"),
        (shifted, "indexing"),
        (product, "a product with a matrix"),
        (rounded, "rounding to float16"),
    ],
)
def test_what_no_formula_holds_is_refused_at_its_line(function, message):
    with pytest.raises(jit.TraceError, match=message) as caught:
        jit.to_spec(function, np.ones((4, 4)))
    assert caught.value.line == (__file__, function.__code__.co_firstlineno + 1)


def test_a_write_to_an_argument_is_refused():
    def bump(x):
        x += 1
        return x

    x = np.zeros(3)
    with pytest.raises(jit.TraceError, match="a write to an argument"):
        jit.to_spec(bump, x)
    assert not x.any()
