- op: f
  args: {x: "T[n]", lag: int, ids: "I[n]"}
  returns: {y: "T[n]"}
  formula: |
    a[t] = x[t] + sum(a[k] for k in range(t + 1))
    b[t] = x[t] + sum(b[t - k] for k in range(t))
    c[t] = x[t] + sum(c[k] for k in range(n))
    d[t] = x[t] + sum(d[t - k] for k in range(lag, t))
    e[t] = x[t] + sum(e[k] for k in range(t)) + sum(e[k] for k in range(t + 1, n))
    g[t] = x[t] + sum(g[ids[k]] for k in range(t))
    y[t] = x[t] + sum(y[k + 1] for k in range(t))
    h[t] = x[t] + sum(h[k] for k in range(t // 2 + 1))
    j[t] = x[t] + sum(j[k] for k in range(t // 4 * 4 + 4) if k != t)
    l[t] = x[t] + sum(l[k] for k in range(t + t % 2))
    m[t] = x[t] + sum(m[k // 2] for k in range(2 * t + 1))
    o[t] = x[t] + sum(o[k] for k in range((t + 2) // 2 * 2 - 1, n))
