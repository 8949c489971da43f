- op: f
  formula: y = x

- op: g
  args: {x: "T[..., n]"}
  returns: {y: "T[..., n]"}

- args: {}
  returns: {}
  formula: y = 1
