- op: f
  args:
    x: T[..., n]
    x: T[n]
  returns: {y: "T[..., n]"}
  formula: y[i] = x[i]
  op: g
  [a]: 1
