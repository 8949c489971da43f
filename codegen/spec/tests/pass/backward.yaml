- op: solve
  args: {x: "T[..., n]", w: "T[n] | None", ids: "I[n]", scale: float}
  returns: {y: "T[..., n]", at: "I[...]"}
  backward: _solve_grad
  grad_order: 2
  formula: y[i] = x[i] * scale; at = 0

- op: _solve_grad
  args: {grad_y: "T[..., n] | None", scale: float, y: "T[..., n]", x: "T[..., n]", w: "T[n] | None"}
  returns: {grad_w: like(w), grad_x: like(x)}
  formula: |
    grad_w[i] += y[i]
    grad_x[i] += grad_y[i] * scale if grad_y is not None else 0
