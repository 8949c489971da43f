"""Matrix products."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from opsmith.jit._errors import Untraceable
from opsmith.jit._layout import order_like
from opsmith.jit._recorder import Recorder
from opsmith.jit._rules.operands import (
    as_array,
    axes_of,
    broadcast,
    destination,
    into,
    is_float,
    number_type,
    operand,
    refuse_bfloat16,
    reshaped_copy,
    result,
    shape_of,
    shape_text,
)
from opsmith.jit._sizes import decide, product
from opsmith.jit._table import rule
from opsmith.jit._tensor import Tensor


@rule(np.matmul)
def _matmul(recorder: Recorder, x1: Any, x2: Any, /, out: Any = None) -> Any:
    a, b = as_array(recorder, x1), as_array(recorder, x2)
    if not a.shape or not b.shape:
        raise ValueError("matmul: an input operand does not have enough dimensions")
    if not recorder.may_hold(a.shape[-1], "eq", b.shape[-min(b.ndim, 2)]):
        shapes = f"{shape_text(a.shape)} and {shape_text(b.shape)}"
        raise ValueError(f"matmul: the shapes {shapes} have a mismatch in their core dimension")
    batch = broadcast(recorder, [a.shape[:-2], b.shape[:-2]])
    shape = (*batch, *a.shape[-2:-1], *(b.shape[-1:] if b.ndim > 1 else ()))
    dtype = np.matmul.resolve_dtypes((a.dtype, b.dtype, None))[-1]
    value = recorder.emit("matmul", [recorder.cast(it, dtype) for it in (a, b)], shape, dtype)
    if out is not None:
        target = destination(recorder, out[0] if type(out) is tuple else out)
        np.matmul.resolve_dtypes((a.dtype, b.dtype, target.dtype))
        value = recorder.cast(value, target.dtype)
    order = order_like(_product_of_miniatures, a, b) if len(batch) > 1 else None
    return into(recorder, result(recorder, value, order), out)


def _product_of_miniatures(a: Any, b: Any) -> Any:
    return a[..., :1] @ (b[..., :1, :] if b.ndim > 1 else b[:1])


@rule(np.dot, ".dot")
def _dot(recorder: Recorder, a: Any, b: Any, out: Any = None) -> Any:
    x, y = as_array(recorder, a), as_array(recorder, b)
    refuse_bfloat16(x.dtype, y.dtype)
    if not x.shape or not y.shape:
        # BLAS may make 0 of 0 * inf.
        is_plain = any(number_type(it) and recorder.peek(it) for it in (a, b))
        if not is_plain and is_float(np.result_type(x.dtype, y.dtype)):
            raise Untraceable("dot cannot be traced with a scalar that may be 0: use *")
        made: Any = np.multiply(x, y)
    else:
        made = _matmul(recorder, x, y) if y.ndim <= 2 else _tensordot(recorder, x, y, (-1, -2))
    return into(recorder, result(recorder, made.value), out)


@rule(np.inner)
def _inner(recorder: Recorder, a: Any, b: Any, /) -> Any:
    x, y = operand(recorder, a), as_array(recorder, b)
    # A scalar multiplies the other operand as it stands.
    return _dot(recorder, x, y.mT if y.ndim > 1 and shape_of(x) else y)


@rule(np.tensordot)
def _tensordot(recorder: Recorder, a: Any, b: Any, axes: Any = 2) -> Tensor:
    x, y = as_array(recorder, a), as_array(recorder, b)
    refuse_bfloat16(x.dtype, y.dtype)
    if isinstance(axes, int | np.integer):
        axes = list(range(-axes, 0)), list(range(axes))
    ours, theirs = axes_of(axes[0], x.ndim), axes_of(axes[1], y.ndim)
    pairs = zip(ours, theirs, strict=False)
    agree = [decide(x.shape[i], "eq", y.shape[j]) for i, j in pairs]
    if len(ours) != len(theirs) or False in agree:
        raise ValueError("shape-mismatch for sum")
    if None in agree and len(agree) > 1:
        raise Untraceable("tensordot cannot be traced over several axes of unknown length")
    return contract(recorder, x, y, ours, theirs)


def contract(
    recorder: Recorder, x: Any, y: Any, ours: Sequence[int], theirs: Sequence[int], batch: int = 0
) -> Tensor:
    """Sums products over pairs of axes. The first `batch` axes of the two go side by side."""
    rows = [it for it in range(batch, x.ndim) if it not in ours]
    columns = [it for it in range(batch, y.ndim) if it not in theirs]

    def as_matrices(tensor: Any, *groups: Sequence[int]) -> Tensor:
        merged = [product(tensor.shape[it] for it in group) for group in groups]
        ordered = tensor.transpose([*range(batch), *groups[0], *groups[1]])
        return reshaped_copy(recorder, ordered, [*tensor.shape[:batch], *merged])

    made = _matmul(recorder, as_matrices(x, rows, ours), as_matrices(y, theirs, columns))
    kept = [*(x.shape[it] for it in rows), *(y.shape[it] for it in columns)]
    return reshaped_copy(recorder, made, [*made.shape[:batch], *kept])


@rule(np.vdot)
def _vdot(recorder: Recorder, a: Any, b: Any, /) -> Any:
    return _dot(recorder, as_array(recorder, a).flatten(), as_array(recorder, b).flatten())


@rule(np.cross)
def _cross(recorder: Recorder, a: Any, b: Any) -> Any:
    x, y = as_array(recorder, a), as_array(recorder, b)
    if not all(it.shape and decide(it.shape[-1], "eq", 3) for it in (x, y)):
        raise Untraceable("cross can be traced only on vectors of 3 elements")
    parts = [x[..., i] * y[..., j] - x[..., j] * y[..., i] for i, j in ((1, 2), (2, 0), (0, 1))]
    stacked: Any = np.stack(parts, -1)
    return recorder.wrap(stacked.value)


@rule(np.outer)
def _outer(recorder: Recorder, a: Any, b: Any) -> Any:
    return as_array(recorder, a).flatten()[:, None] * as_array(recorder, b).flatten()
