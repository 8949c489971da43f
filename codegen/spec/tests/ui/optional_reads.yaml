- op: f
  args: {x: "T[..., n]", bias: "T[m] | None"}
  returns: {y: "T[..., n]"}
  formula: |
    a = bias[0]
    b = bias[0] if bias is None else 0
    c = bias[0] if bias is not None or n > 0 else 0
    d = m
    e[j] = bias[j] if bias is not None else 0
    g = 0 if bias == None else 1
    h = x is None
    k = bias[0] is None
    l: float[m]
    if bias is not None:
        o[j] += bias[j]
    y[i] = x[i]
