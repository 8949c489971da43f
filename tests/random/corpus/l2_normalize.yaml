- op: l2_normalize
  doc: Scales each row to length 1, unless it is nearly zero.
  args:
    x: T[..., n]
  returns:
    y: T[..., n]
  grad_order: 2
  formula: |
    length = sqrt(sum(x[i] ** 2 for i in range(n)))
    y[i] = x[i] / length if length > 0.25 else x[i]
