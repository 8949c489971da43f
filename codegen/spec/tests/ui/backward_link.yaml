- op: f
  args: {x: "T[..., n]"}
  returns: {y: "T[..., n]"}
  backward: f_bwd
  formula: y[i] = x[i]

- op: f_bwdd
  args: {x: "T[..., n]"}
  returns: {y: "T[..., n]"}
  formula: y[i] = x[i]

- op: g
  args: {x: "T[..., n]"}
  returns: {y: "T[..., n]"}
  backward: g
  formula: y[i] = x[i]

- op: h
  args: {x: "T[..., n]"}
  returns: {y: "T[..., n]"}
  backward: constant
  grad_order: 2
  formula: y[i] = x[i]

- op: j
  args: {x: "T[..., n]"}
  returns: {y: "T[..., n]"}
  backward: constant
  grad_order: 0
  formula: y[i] = x[i]

- op: constant
  args: {x: "T[..., n]"}
  returns: {grad_x: like(x)}
  grad_order: 0
  formula: grad_x[i] += 0
