# Each backward op in src/wrong_gradients.rs has one fault.

- op: slightly_off  # has a formula, with a kink and a stop_gradient to hide behind
  args: &scalar {x: "T[...]"}
  returns: &y {y: "T[...]"}
  formula: y = abs(x) * x + stop_gradient(floor(x))
  kernel: &rust {cpu: rust}
  backward: _slightly_off
- op: _slightly_off
  args: &backward {x: "T[...]", grad_y: "T[...]"}
  returns: &grad_x {grad_x: like(x)}
  kernel: *rust

- {op: wrong_below_zero, args: *scalar, returns: *y, kernel: *rust, backward: _wrong_below_zero}
- {op: _wrong_below_zero, args: *backward, returns: *grad_x, kernel: *rust}

- op: single_precision
  dtypes: {T: [float32]}
  args: *scalar
  returns: *y
  kernel: *rust
  backward: _single_precision
- {op: _single_precision, args: *backward, returns: *grad_x, kernel: *rust}

- op: forgets_scale
  args: {x: "T[...]", scale: float = 1.0}
  returns: *y
  kernel: *rust
  backward: _forgets_scale
- {op: _forgets_scale, args: *backward, returns: *grad_x, kernel: *rust}

- op: loses_repeats
  args: {x: "T[n]", ids: "I[m]"}
  returns: {y: "T[m]"}
  kernel: *rust
  backward: _loses_repeats
- op: _loses_repeats
  args: {x: "T[n]", ids: "I[m]", grad_y: "T[m]"}
  returns: *grad_x
  kernel: *rust

- op: second_order
  args: *scalar
  returns: *y
  kernel: *rust
  backward: _first
  grad_order: 2
- {op: _first, args: *backward, returns: *grad_x, kernel: *rust, backward: _second}
- op: _second
  args: {x: "T[...]", grad_y: "T[...]", grad_grad_x: "T[...]"}
  returns: {grad_x: like(x), grad_grad_y: like(grad_y)}
  kernel: *rust
