- op: f
  args:
    x: T[..., n]
    ids: I[..., n]
  returns:
    y: T[..., n]
    over_batch: T[n]
    counts: int32[..., n]
    found: bool[..., n]
  formula: |
    a: float[n]
    a[ids[r]] = max(a[ids[r]], x[r])
    a[ids[r]] = min(a[ids[r]], x[r])
    b[i] += x[i]
    b[i] = max(b[i], x[i])
    c[i] = x[i]
    c[i] = max(c[i], 0)
    d: float[n]
    d[ids[r]] = max(d[ids[r + 1]], x[r])
    e[ids[r]] = max(e[ids[r]], x[r])
    g: float[n]
    g[ids[r]] = max(g[ids[r]], g[r] + x[r])
    h: float[n]
    for k in range(n):
        h[ids[k]] = max(h[ids[k]], x[k])
        y[k] += h[k]
    over_batch[ids[r]] = max(over_batch[ids[r]], x[r])
    counts[ids[r]] = min(counts[ids[r]], x[r])
    found[ids[r]] = max(found[ids[r]], x[r] > 0)
