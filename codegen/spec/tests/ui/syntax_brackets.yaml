- op: f
  args: {x: "T[..., n]"}
  returns: {y: "T[..., n]"}
  formula: |
    a = (1 + 2))
    b = x[0 + 1)
    c = exp(a b)
    y[i] = x[i]
