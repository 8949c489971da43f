- op: f
  args: {x: "T[..., n]", w: "T[m]"}
  returns: {y: "T[..., n]"}
  formula: |
    a = 1
    a = 2
    a += 3
    x[i] = 0
    n = 3
    b[0] = 1
    c[n] = 1
    d[i, i] = x[i]
    e[i] = sum(x[i] for i in range(n))
    g[i] = x[i + 1]
    h[i] = x[i] * w[i]
    y[i] = x[i]
