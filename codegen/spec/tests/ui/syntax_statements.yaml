- op: f
  args: {x: "T[..., n]"}
  returns: {y: "T[..., n]"}
  formula: |
    a -= 1
    b *= 2
    c, d = 1, 2
    e[i][j] = 1
    g: float[n] = 0
    in = 3
    x[0] + 1
    h = exp(x[0]
    j = 1 +
        2
    k = 1
        + 2
    y[i] = x[i]
