- op: f
  args:
    x: T[..., n]
    ids: I[n]
    grouped: T[(groups, per)]
    small: float8_e5m2[n]
    out_dtype: dtype[Q]
  returns:
    y: T[..., n]
    extra: T[n] if n > 0 else None
  formula: |
    a[ids[r]] = max(a[ids[r]], x[r])
    for t in range(n):
        b[t] = x[t]
    c[t] = x[t] + sum(c[k] for k in range(t))
    d = sum(v for k in range(n) for v in [x[k]])
    e = ids[0] & 15
    g = ids[0] >> 4
    h = uniform(0, 1)
    j = batch_index
    k = cast(x[0], T)
    y[i] = x[i]
