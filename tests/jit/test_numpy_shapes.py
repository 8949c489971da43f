"""Reductions, products, shapes and indexing on symbolic tensors, against NumPy."""

import numpy as np
import pytest
from support import quick
from support.against_numpy import DTYPES, check, edges, sample, words

SOME = quick(["bool", "int8", "float32"], DTYPES)
REDUCTIONS = words("""
sum prod mean max min argmax argmin any all var std ptp count_nonzero nansum nanmean nanmax
nanmin
""")


def sums_to_uint64(x):
    """No graph has that dtype."""
    return x.dtype == np.uint8


def layouts(dtype):
    """Arrays of shape (2, 3, 4)."""
    yield sample((2, 3, 4), dtype)
    yield sample((4, 3, 2), dtype).T
    if dtype == "float32":
        yield sample((3, 2, 4), dtype).swapaxes(0, 1)
        yield sample((2, 3, 8), dtype)[::-1, :, ::2]


@pytest.mark.parametrize("name", REDUCTIONS)
def test_reduction(name):
    function = getattr(np, name)
    shapes = quick([(2, 3, 2), (0, 3)], [(2, 3, 2), (0, 3), (3, 0), (1,), (), (2, 1, 5)])
    for dtype in SOME:
        for x in [*(sample(shape, dtype) for shape in shapes), edges(dtype), edges(dtype)[:-1]]:
            for axis, keepdims in [(None, False), (0, True), (-1, False), ((0, 2), False), (3, 0)]:
                check(
                    lambda x, axis=axis, keepdims=keepdims: function(x, axis, keepdims=keepdims),
                    x,
                    may_refuse=not x.shape or sums_to_uint64(x),
                    sizes=["dynamic"],
                )


EXPRESSIONS = """
x.sum(dtype='float64'), x.sum(1, 'int8'), x.mean(0, dtype='float32'), x.sum(()), x.max((1, 2))
x.sum(1, where=x > 0), x.sum(keepdims=True), x.argmax(keepdims=True), x[0, 0, 0].sum()
x.var(1, ddof=1), x.std(ddof=1), x.var(0, ddof=2), x.var(dtype='float64')
(x * x).max(0, out=x[0])
x.cumsum(), x.cumsum(1), np.cumsum(x, -1, 'float64')
np.add.reduce(x), np.maximum.reduce(x, 1), np.logical_or.reduce(x, None)
x.max(initial=1), x.min(1, initial=0), x[:0].max(0, initial=1)
np.logaddexp.reduce(x.astype(float), 1), np.logaddexp.reduce(x[:0].astype(float), keepdims=True)
np.diff(x), np.diff(x, 2, 1)
np.average(x, 1), np.average(x, weights=x * x + 1), np.average(x, 1, [1, 2, 3])
np.average(x, weights=x * 0)
np.linalg.norm(x * 1.0 if x.itemsize != 2 else x.astype(float)), np.linalg.norm(x > 0, axis=1)
[np.linalg.norm(x.astype(float), it, -1, True) for it in (0, 1, 2, 3, np.inf, -np.inf)]
np.linalg.norm(x[0].astype(float), 'fro')
x @ x.mT, x[0] @ x[0, 0], x[0, :, 0] @ x, x[0, 0] @ x[1, 1], x[:, None] @ x.mT
x @ x
x @ x[0, 0, 0]
x[:, :, :0] @ x[0, :, :0].T, x[:0] @ x[0].T
x @ np.ones((4, 2)), np.ones(3, 'float32') @ x
np.matmul(x[0, :, :3], x[1], out=x[0])
np.dot(x, x[0].T), x[0].dot(x[0, 0]), np.dot(x[0, 0], x[0, 1]), np.dot(x, x.mT)
np.dot(x, 2), np.dot(0.5, x[0]), x[0, 0, 0].sum(-1), x[0, 0, 0].argmax(0)
np.inner(x, x), np.inner(x[0, 0], x[0, 1]), np.vdot(x, x), np.outer(x[0], x[1, 0])
np.tensordot(x, x, ([0, 2], [0, 2])), np.tensordot(x, x[0]), np.tensordot(x[0, 0], x[0], 0)
np.tensordot(x, x, 1)
np.inner(2, x), np.tensordot(x, x[0].T, np.int64(1))
np.einsum('bij,bkj->bik', x, x), np.einsum('ij,kj', x[0], x[1]), np.einsum('...i,...i', x, x[0])
np.einsum('abc->cab', x), np.einsum('abc->b', x), np.einsum('abc->', x), np.einsum('ba', x[0])
np.einsum('ii', x[0, :, :3]), np.einsum('aii,aj->ij', x[..., :3], x[:, 0])
np.einsum('ij,kj,kl->il', x[0], x[1], x[0]), np.einsum('i,j', x[0, 0], x[1, 0])
np.einsum('abc,abc->b', x, x[:1], optimize=True)
np.einsum('ij,jk', x[0], x[0])
np.einsum('ijk->z', x)
x.reshape(-1), x.reshape(6, 4), x.reshape((2, -1)), np.reshape(x, (x.shape[0], 1, -1, 2))
x.ravel(), x.flatten(), x[0].ravel(), x[:, 0, 0].ravel(), x[:, 0, 0].reshape(-1)
x.T.reshape(-1), x[:, :2].reshape(2, -1), x[..., ::2].reshape(6, 2), x[:0].reshape(0, 5)
(x + x).reshape(-1), x[0, 0, :1].reshape(()), x[0, 0, 0].reshape(1, 1), x[0, 0, 0].T
x.reshape(4, -1, order='F'), x.T.reshape(6, 4, order='F'), x.ravel('F'), x.T.ravel('F')
x.flatten('F'), x[0, 0, 0].flatten('F'), np.reshape(x[:, 1], (4, 2), order='F')
x.reshape(5, -1)
x.reshape(-1, -1)
x.reshape(25)
x[:0].reshape(0, -1)
x.T, x.transpose(1, 0, 2), x.transpose((2, 0, 1)), np.swapaxes(x, 0, -1), np.moveaxis(x, 0, -1)
x.transpose(0, 0, 1)
x.transpose(0, 1)
np.expand_dims(x, 1), np.expand_dims(x, (0, -1)), x[:1].squeeze(), np.squeeze(x[:, :1], 1)
x.squeeze(0)
np.atleast_1d(x[0, 0, 0]), np.atleast_2d(x[0, 0]), np.flip(x), np.flip(x, 1), np.fliplr(x)
np.broadcast_to(x[:, :1], (5, 2, 3, 4)), x.view()
np.broadcast_to(x, (2, 3, 5))
x.diagonal(), np.diagonal(x, -1, 1, 2), np.diag(x[0], 1), np.diag(x[0, 0], -1), np.trace(x[0])
np.concatenate([x, x[:1]]), np.concatenate((x, x > 0), -1), np.concatenate([x, x[0]], None)
np.concatenate([x, x[:, 1:]])
np.concatenate([x, 2], None), np.concatenate([0.5, x[0, 0, 0]], None)
np.concatenate(x), np.concatenate([x[0, 0], [1, 2]]), np.append(x, 1.5)
np.stack([x, x], -1), np.stack([x[0, 0, 0], x[1, 1, 1]]), np.stack(x, 1)
np.stack([x, x[1:]])
np.meshgrid(x[0, 0], x[1, :, 0]), np.meshgrid(x[0], [1, 2], x[1, 0], indexing='ij')
np.dstack([x[0], x[1]]), np.dstack([x[0, 0], x[1, 0]]), np.tril(x[0, 0])
np.cross(x[..., :3], x[0, :, 0]), np.cross(x[0, 0, 1:], x[0, :, 0])
np.vstack([x[0], x[1, 0]]), np.hstack([x[0], x[1]]), np.column_stack([x[0, 0], x[0, 1]])
np.split(x, 2, -1), np.split(x, [1, 2], 1), np.array_split(x, 3, 2), np.hsplit(x[0], 2)
np.split(x, 2, 1)
np.tile(x[0], 2), np.tile(x[0, 0], (2, 1)), np.tile(x, 1), np.repeat(x, 2, 1), x.repeat(2)
np.roll(x, 1), np.roll(x, -5, 2), np.tril(x), np.triu(x[0], 1)
np.pad(x, 1), np.pad(x[0], ((1, 0), (0, 2)), constant_values=1), np.pad(x[0, 0], (2, 1))
np.zeros_like(x), np.ones_like(x, 'int32'), np.full_like(x, 2.5), np.zeros_like(x[0, 0, 0])
np.empty_like(x).shape, np.full_like(x, x[0, 0]), np.ones_like(x, shape=(x.shape[0], 2))
x.shape, x.ndim, x.size, x.nbytes, len(x), np.shape(x), np.size(x, 1), x.dtype
x * x.shape[0], x / x.size, x.shape[1] ** -0.5, np.sqrt(x.shape[2]), x.shape[0] / 4
list(x), list(x[0, 0])
x[0], x[-1, 2], x[1, 2, 3], x[1, 2, 3, ...], x[()], x[...], x[None, ..., None, 0]
x[1:], x[:, ::-1], x[..., 1:-1:2], x[:, 5:], x[:, -9:2], x[..., 3:0:-2], x[..., -1:-9:-1]
x[: x.shape[0] - 1], x[..., x.shape[2] // 2 :], x[x.shape[0] - 1], x[np.int64(1), np.int8(0) :]
x[2]
x[0, -4]
x[0, 0, 0, 0]
x[..., ...]
x[::0]
x[0.5]
x[[1, 0, 1]], x[:, [2, -1]], x[[0, 1], :, [1, 3]], x[0, :, [1, 3]], x[:, [[0], [1]], [1, 2]]
x[np.array(1)], x[[]], x[[0], None, [1]], x[:, [0], ..., [1]], x[np.array([1], 'uint8')]
x[[0, 2]]
x[[0, 1], [0, 1, 2]]
x[np.ones(2)]
x[x > 0], x[x[..., 0] > 0], x[:, x[0, :, 0] > 0], x[[True, False], 1], x[..., x[0] > 0]
x[True], x[x[0, 0, 0] > 0], x[x > 99], x[x > 0].sum(), x[x > 0].size, x[x > 0][1:] * 2
x[x > 0] * x[x > 0], x[x > 0].reshape(-1, 1), x[x > 0].mean(), np.zeros_like(x[x > 0])
x[x > 99].max()
x[x[0] > 0]
x[x[:, 0, 0].argmax()], x[0, 0, x[0, 0].argmin()], x[..., : x[0, 0].argmax()]
x[0][np.arange(3), x[0].argmax(1)], x[0, 0, x.argmax(2)]
np.take(x, [0, 5]), np.take(x, [[1], [2]], 1), x.take(1, -1), x.take(3)
np.take(x, 24)
np.take_along_axis(x, x.argmax(1, keepdims=True), 1)
np.nonzero(x), np.flatnonzero(x), np.argwhere(x > 0)
""".strip().splitlines()


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_expression(expression):
    function = eval(f"lambda x: ({expression})")
    for dtype in SOME:
        for x in layouts(dtype):
            sizes = quick(["dynamic"], ["fixed", "dynamic"])
            may_refuse = sums_to_uint64(x) or (dtype == "float16" and "cumsum" in expression)
            check(function, x, may_refuse=may_refuse, sizes=sizes)
