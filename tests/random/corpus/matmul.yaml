- op: matmul
  doc: A batched matrix product.
  args:
    a: T[..., n, d]
    b: T[..., d, m]
  returns:
    c: T[..., n, m]
  grad_order: 2
  formula: c[i, j] = sum(a[i, k] * b[k, j] for k in range(d))
