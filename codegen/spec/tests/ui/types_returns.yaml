- op: f
  args: {x: "T[..., width]", bias: "T[m] | None", eps: float}
  returns:
    a: T[..., widht]
    b: T[k]
    c: T[m]
    d: T[...] | None
    e: float
    g: Literal["a"]
    h: like(eps)
    j: like(x, bias)
  formula: a = 1

- op: g
  args: {x: "T[n]"}
  returns: {y: "T[..., n]"}
  formula: y[i] = x[i]
