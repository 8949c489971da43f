- op: reads_that_stay_put
  doc: Self-reads that do not depend on the loop that writes their elements, and so cannot leave it.
  args:
    a: T[..., n, n]
    x: T[..., n]
  returns:
    rows: T[..., n, n]
    early: T[..., n]
    mixed: T[..., n]
  formula: |
    rows[i, j] = a[i, j] * (tanh(rows[i, i]) if j > i else 1)
    early[t] = x[t] + (sum(early[k] for k in range(2)) if t >= 2 else 0)
    mixed[t] = x[t] + sum(tanh(mixed[k]) * tanh(a[t, k]) for k in range(n) if k < t) / n
