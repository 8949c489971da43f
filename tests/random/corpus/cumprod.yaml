- op: cumprod
  doc: Running products down each column.
  args:
    x: T[..., n, d]
  returns:
    y: T[..., n, d]
  grad_order: 2
  formula: y[t, c] = x[t, c] * (y[t - 1, c] if t > 0 else 1)
