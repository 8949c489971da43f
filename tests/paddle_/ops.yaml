- op: cube
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  dtypes: {T: [float32, float64]}
  formula: y = x ** 3
  grad_order: 2

# Its gradient reads its result, and has `_grad` in its name as Paddle's own gradients do.
- op: exp_gradual
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  dtypes: {T: [float32]}
  formula: y = exp(x)
  backward: _exp_backward
  grad_order: 2
  inplace: {y: x}

- op: _exp_backward
  args: {x: "T[...]", y: "T[...]", grad_y: "T[...]"}
  returns: {grad_x: like(x)}
  dtypes: {T: [float32]}
  formula: grad_x += grad_y * y

- op: scale_at
  args: {at: "I[...]", x: "T[..., n]", scale: "T[...]", shift: "float | None = None", flip: bool = False}
  returns: {y: "T[...]", positive: "bool[...]"}
  dtypes: {T: [float32, float64], I: [int64]}
  formula: |
    value = x[at] * scale + (shift if shift is not None else 0)
    y = -value if flip else value
    positive = value > 0

- op: bump
  args: {x: "T[...]", by: "T[...]"}
  returns: {y: "T[...]"}
  dtypes: {T: [float32]}
  formula: y = x + by
  grad_order: 0
  inplace: {y: x}

- op: triple
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  dtypes: {T: [float32]}
  formula: y = 3 * x
  unified: false

- op: widen
  args: {x: "I[...]", mask: "bool[...]"}
  returns: {y: "I[...]"}
  dtypes: {I: [int8, uint8, int16, int32, int64]}
  formula: y = x if mask else 0
