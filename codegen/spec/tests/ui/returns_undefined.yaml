- op: f
  args: {x: "T[..., n]"}
  returns: {output: "T[..., n]"}
  formula: outptu[i] = x[i]

- op: g
  args: {x: "T[..., n]"}
  returns: {y: "T[..., n]"}
  formula: |
    t = y[0]
    y[i] = x[i]

- op: h
  args: {x: "T[..., n]"}
  returns: {y: "T[..., n]"}
  formula: y[..., i] = x[i]

- op: j
  args: {x: "T[..., n]"}
  returns: {y: "T[..., n]"}
  formula: y = x[0]
