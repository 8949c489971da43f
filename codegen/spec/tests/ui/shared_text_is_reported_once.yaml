- op: f
  args: {x: "T[..., n]"}
  returns: {y: "T[..., n]"}
  formula: &shared y[i] = oops

- op: g
  args: {x: "T[..., n]"}
  returns: {y: "T[..., n]"}
  formula: *shared
