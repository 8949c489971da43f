- op: f
  args:
    x: T[..., n]
    mode: Literal["none", "tanh"]
  returns: {y: "T[..., n]"}
  formula: |
    a = mode == "tahn"
    b = mode == "other"
    c = mode + 1
    d = mode < "tanh"
    y[i] = x[i]
