- op: cumsum
  doc: Running sums along the last axis, from each end.
  args:
    x: T[..., n]
  returns:
    before: T[..., n]
    after: T[..., n]
  formula: |
    before[t] = x[t] + (before[t - 1] if t > 0 else 0)
    after[t] = x[t] if t == n - 1 else x[t] + after[t + 1]
