- op: given_backward
  doc: A square whose gradient is written by hand.
  args:
    x: T[..., n]
    scale: T[n]
  returns:
    y: T[..., n]
  formula: y[i] = scale[i] * x[i] ** 2
  backward: _given_backward_gradient

- op: _given_backward_gradient
  args:
    x: T[..., n]
    scale: T[n]
    grad_y: T[..., n]
  returns:
    grad_x: like(x)
    grad_scale: like(scale)
  grad_order: 0
  formula: |
    grad_x[i] += 2 * grad_y[i] * scale[i] * x[i]
    grad_scale[i] += grad_y[i] * x[i] ** 2
