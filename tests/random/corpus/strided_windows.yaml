# Scatters through strided windows, which become one update for each element.
- op: padded_pool
  args:
    x: T[..., n]
    size: int = 3
    stride: int = 2
    pad: int = 1
  returns:
    y: T[..., (n + 2 * pad - size) // stride + 1]
  requires: [stride > 0, 0 < size <= n, 0 <= pad <= size]
  formula: |
    y[i] = sum(x[i * stride + k - pad] ** 2 for k in range(size) if 0 <= i * stride + k - pad < n)

- op: spread_patches
  doc: It raises where the result is too small.
  args:
    x: T[features, rows, columns]
    weight: T[features, height, width]
    side: int = 40
  returns:
    y: T[side, 3 * columns + width]
  grad_order: 0
  formula: y[2 * i + p, 3 * j + q] += x[f, i, j] * weight[f, p, q]

- op: few_long_windows
  doc: An element has fewer windows than taps.
  args: {x: "T[..., 2]", weight: "T[taps]", stride: int = 2}
  returns: {y: "T[..., stride + taps]"}
  requires: stride > 0
  grad_order: 0
  formula: y[i * stride + k] += x[i] * weight[k]
