# Each kernel in src/wrong_kernels.rs has one fault.

- op: mistyped_constant
  args: &scalar {x: "T[...]"}
  returns: &y {y: "T[...]"}
  formula: y = tanh(x + 0.044715 * x ** 3)
  kernel: &rust {cpu: rust}
  grad_order: 0

- op: fixed_eps
  args: {x: "T[...]", eps: float = 1e-6}
  returns: *y
  formula: y = x * rsqrt(x * x + eps)
  kernel: *rust
  grad_order: 0

- op: overflows
  args: *scalar
  returns: *y
  formula: y = softplus(x)
  kernel: *rust
  grad_order: 0

- op: last_tie
  args: &row {x: "T[..., n]"}
  returns: {y: "int64[...]"}
  formula: y = argmax(x[i] for i in range(n))
  kernel: *rust
  grad_order: 0

- op: one_option
  args: {x: "T[...]", bias: "T[...] | None = None", mode: 'Literal["a", "b"] = "a"'}
  returns: *y
  formula: y = (x if mode == "a" else -x) + (0 if bias is None else bias)
  kernel: *rust
  grad_order: 0

- op: drops_tail
  args: *row
  returns: *y
  formula: y = sum(x[i] for i in range(n))
  kernel: *rust
  grad_order: 0

- {op: assumes_dense, args: *row, returns: *y, kernel: *rust, skip_transform: [x]}
- {op: reads_past_end, dtypes: {T: [float64]}, args: {x: "T[3]"}, returns: {y: "T[()]"}, kernel: *rust}
- {op: changes_argument, args: *row, returns: *y, kernel: *rust}
- {op: keeps_state, args: *scalar, returns: *y, kernel: *rust}
- {op: panics_when_empty, args: *row, returns: *y, kernel: *rust}
- {op: crashes, args: *row, returns: *y, kernel: *rust}
- {op: hangs, args: *scalar, returns: *y, kernel: *rust}
