- op: conv_transpose1d
  doc: Spreads each sample over a window of the result.
  args:
    x: T[..., n]
    weight: T[width]
    stride: int = 2
  returns:
    y: T[..., n * stride + width]
  requires: stride > 0
  formula: y[i * stride + k] += x[i] * weight[k]
