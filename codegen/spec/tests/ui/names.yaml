- op: my-op
  args: {x: "T[..., n]"}
  returns: {y: "T[..., n]"}
  formula: y[i] = x[i]

- op: lambda
  args: {x: "T[..., n]"}
  returns: {y: "T[..., n]"}
  formula: y[i] = x[i]

- op: f
  args: {x: "T[..., n]", 2w: float, in: int}
  returns: {y: "T[..., n]"}
  formula: y[i] = x[i]

- op: g
  args: {x: "T[..., n]"}
  returns: {x: "T[..., n]"}
  formula: x[i] = x[i]

- op: k
  args: {x: "T[...]", µ: float, μ: float}
  returns: {y: "T[...]"}
  formula: y = x
