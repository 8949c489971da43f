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
