- op: f
  args: {x: "T[..., n]"}
  returns: {y: "T[..., n]"}
  backward: helper
  formula: y[i] = helper(x[i]) + oops
