- op: f
  args: {x: "T[..., n]"}
  returns: {y: "T[..., n]"}
  inplace: {y: x}
  formula: y[i] = x[i]

- op: f_
  args: {x: "T[..., n]"}
  returns: {y: "T[..., n]"}
  formula: y[i] = x[i]

- op: f
  args: {x: "T[..., n]"}
  returns: {y: "T[..., n]"}
  formula: y[i] = x[i]
