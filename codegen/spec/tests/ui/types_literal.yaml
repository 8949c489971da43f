- op: f
  args:
    x: T[..., n]
    a: Literal[()]
    b: Literal[tanh, 1]
    c: Literal["u", "u"]
    d: Literal["u", "v"] = "w"
  returns: {y: "T[..., n]"}
  formula: y[i] = x[i]
