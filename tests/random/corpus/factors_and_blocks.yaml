- op: cholesky
  doc: Only the failed tests show that `j` is below `i`.
  dtypes: {T: [float64]}
  args: {a: "T[..., n, n]"}
  returns: {low: "T[..., n, n]"}
  formula: |
    low[i, j] = (
        0 if j > i
        else sqrt(1 + (a[i, i] - sum(low[i, k] ** 2 for k in range(j))) ** 2) if i == j
        else (a[i, j] - sum(low[i, k] * low[j, k] for k in range(j))) / low[j, j])

- op: block_feedback
  doc: Self-reads whose ranges divide the index.
  dtypes: {T: [float64]}
  args: {x: "T[..., n]"}
  returns: {y: "T[..., n]", z: "T[..., n]"}
  formula: |
    y[t] = x[t] + tanh(sum(y[k] for k in range(t // 4 * 4)) - sum(y[k // 2] for k in range(t - t % 2)))
    z[t] = x[t] + tanh(sum(z[k] for k in range(t // 2 * 2 + 2, n)))
