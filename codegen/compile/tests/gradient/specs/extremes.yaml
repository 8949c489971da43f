- op: scattered_max
  args: {x: "T[..., n, d]", ids: "I[..., n]"}
  returns: {y: "T[..., 3, d]"}
  formula: |
    top: float[3, d]
    top[ids[r] % 3, j] = max(top[ids[r] % 3, j], sin(x[r, j]) * x[r, 0], x[r, j] / 2)
    y[s, j] = exp(top[s, j])

- op: scattered_min_in_blocks
  args: {x: "T[n]", w: "T[n] | None = None"}
  returns: {low: "T[2]", least: "T[()]"}
  formula: |
    for r in range(n):
        if r > 0:
            low[r % 2] = min(low[r % 2], x[r] * x[r - 1])
    if w is not None:
        low[0] = min(low[0], w[k] ** 2)
    least = min(least, x[k] * x[k])

- op: softmax_in_segments
  args: {x: "T[n]", ids: "I[n]"}
  returns: {y: "T[n]"}
  formula: |
    top: float[3]
    total: float[3]
    top[ids[r]] = max(top[ids[r]], x[r])
    total[ids[r]] += exp(x[r] - top[ids[r]])
    y[r] = exp(x[r] - top[ids[r]]) / total[ids[r]]
