# Ops that are right, in ways that could be taken for wrong.

- op: log_sum  # by another method than the formula's
  args: {x: "T[..., n]"}
  returns: {y: "T[...]"}
  formula: y = logsumexp(x[i] for i in range(n))
  kernel: {cpu: rust}
  grad_order: 0

- op: rounded  # its gradient is not its slope
  dtypes: {T: [float32]}
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  formula: y = x * x + stop_gradient(round(x) - x * x)

- op: cube_root  # by bisection, so it is a staircase at short steps
  args: {x: "T[...]", tolerance: float = 1e-7}
  returns: {y: "T[...]"}
  kernel: {cpu: rust}
  backward: _cube_root_backward
- op: _cube_root_backward
  args: &unary_backward {x: "T[...]", y: "T[...]", grad_y: "T[...]"}
  returns: &grad_x {grad_x: like(x)}
  kernel: {cpu: rust}

- op: ramp  # its samples lie on its kink
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  kernel: {cpu: rust}
  backward: _ramp_backward
- {op: _ramp_backward, args: *unary_backward, returns: *grad_x, kernel: {cpu: rust}}

- op: put  # its integers are subscripts, which only the kernel knows
  args: {cache: "T[slots, d]", rows: "T[n, d]", at: "I[n]"}
  returns: {out: "T[slots, d]"}
  inplace: {out: cache}
  kernel: {cpu: rust}

- op: positives
  args: {x: "T[n]", block: int}
  returns: {values: "T[k <= n]"}
  requires: [block >= 8, n % block == 0]
  kernel: {cpu: rust}

- op: ticket
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  unified: false
  kernel: {cpu: rust}

- op: narrow
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  kernel: {cpu: rust}

- op: undefined
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  formula: y = log(-1 - x * x)
  kernel: {cpu: rust}
  grad_order: 0
