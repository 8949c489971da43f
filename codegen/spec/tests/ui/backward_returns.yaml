- op: f
  args: {x: "T[...]", w: "T[...]"}
  returns: {y: "T[...]"}
  backward: df
  formula: y = x * w

- op: df
  args: {x: "T[...]"}
  returns: {grad_x: "T[...]", dw: "T[...]"}
  formula: grad_x = x; dw = x

- op: g
  args: {x: "T[...]", w: "T[...]"}
  returns: {y: "T[...]"}
  backward: dg
  formula: y = x * w

- op: dg
  args: {x: "T[...]"}
  returns: {grad_x: like(x)}
  formula: grad_x += x
