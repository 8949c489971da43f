- op: f
  args: {x: "T[..., n]"}
  returns: {y: "T[..., n]"}
  formula: |
    a = sum(v for v in x)
    b = sum(x[i] for i in range(0, n, 2))
    c = sum(x[i] for i, j in range(n))
    d = max(0, x[i] for i in range(n))
    e = sum(x[i] if i > 0 for i in range(n))
    g = x[i] for i in range(n)
    h = clamp(x=1, 2, 3)
    y[i] = x[i]
