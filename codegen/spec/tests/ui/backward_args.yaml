- op: f
  args: {x: "T[..., n]", w: "T[n] | None", eps: float}
  returns: {y: "T[..., n]", top: "I[...]"}
  backward: df
  formula: y[i] = x[i]; top = 0

- op: df
  args:
    x: T[n]
    w: T[n]
    eps: int
    grad_yy: T[..., n]
    grad_top: T[...]
    other: float
  returns: {grad_x: like(x), grad_w: like(w)}
  formula: grad_x[i] += 0; grad_w[i] += 0

- op: g
  args: {x: "T[...]", grad_y: float}
  returns: {y: "T[...]"}
  backward: dg
  formula: y = x

- op: dg
  args: {x: "T[...]", grad_y: "T[...]"}
  returns: {grad_x: like(x)}
  formula: grad_x += grad_y
