- op: block_quantize
  doc: Scales each tile of a matrix to fill an 8-bit float, and gives what the rounding lost on request.
  dtypes: {Q: [float8_e4m3fn, float8_e5m2]}
  args:
    x: T[..., (rows, 2), (columns, per)]
    per: int
    to: dtype[Q]
    with_error: bool = False
  returns:
    q: Q[..., (rows, 2), (columns, per)]
    scale: float32[..., rows, columns]
    error: T[..., (rows, 2), (columns, per)] if with_error else None
  formula: |
    scale[r, c] = max(abs(x[r, i, c, j]) for i in range(2) for j in range(per)) / 300 + 1e-3
    q[r, i, c, j] = x[r, i, c, j] / scale[r, c]
    error[r, i, c, j] = x[r, i, c, j] - cast(q[r, i, c, j], Q) * scale[r, c]

- op: block_dequantize
  dtypes: {Q: [float8_e4m3fn, float8_e5m2]}
  args:
    q: Q[..., (blocks, per)]
    scale: T[..., blocks]
  returns:
    x: T[..., (blocks, per)]
  formula: x[b, i] = cast(q[b, i] * scale[b], bfloat16)
