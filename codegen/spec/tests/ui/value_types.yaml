- op: f
  args: {x: "T[..., n]"}
  returns: {y: "T[..., n]"}
  formula: |
    a = 1 if x[0] else 0
    b = any(n for k in range(n))
    c = (1, 2)
    d = n == "a"
    e = None
    g: int[n]
    g[i] = x[i]
    h: bool[n]
    h[i] = i
    j = 9223372036854775808
    y[i] = x[i]
