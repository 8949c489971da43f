- op: f
  args: {x: "T[..., n]", w: "T[n]", u: "T[..., n] | None"}
  returns: {a: "T[..., n]", b: "T[..., n]", c: "T[...]", d: "T[..., n]"}
  inplace:
    a: x
    b: x
    c: w
    d: u
    x: a
  formula: a[i] = x[i]; b[i] = x[i]; c = x[0]; d[i] = x[i]
