- op: f
  args: {x: "T[..., n]"}
  returns: {y: "T[..., n]"}
  formula: |
    a = x[-1]
    b = x * 2
    c[i] = exp(x)
    d = x[0, 1]
    e = x[..., 0]
    g = x[n / 2]
    h = n[0]
    t = 1
    j = t[0]
    k = sum(x[i] for i in range(n / 2))
    y[i] = x[i]
