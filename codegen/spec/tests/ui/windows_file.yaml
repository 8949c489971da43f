- op: 1f
  args: {x: "T[..., n]"}
  returns: {y: "T[..., n]"}
  formula: |
    t = 2
    y[i] = x[i] * oops
