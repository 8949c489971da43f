- op: generated_muladd
  dtypes: &dtypes {T: [float32]}
  args: &muladd {a: "T[...]", b: "T[...]", c: float}
  returns: &out {out: "T[...]"}
  formula: out = a * b + c
  grad_order: 0

- {op: rust_muladd, dtypes: *dtypes, args: *muladd, returns: *out, kernel: {cpu: rust}}
- {op: cpp_muladd, dtypes: *dtypes, args: *muladd, returns: *out, kernel: {cpu: csrc/ops.cc}}
- {op: rust_newton, dtypes: *dtypes, args: *muladd, returns: *out, kernel: {cpu: rust}}
- {op: rust_kepler, dtypes: *dtypes, args: *muladd, returns: *out, kernel: {cpu: rust}}

- op: plain_loop
  doc: One of those functions in a loop of its own. Each row is one thread's share.
  dtypes: *dtypes
  args:
    out: T[..., n]
    a: T[..., n]
    b: T[..., n]
    c: float
    function: Literal["muladd", "newton", "kepler"]
  returns: {filled: "T[..., n]"}
  inplace: {filled: out}
  kernel: {cpu: rust}

- op: append
  dtypes: *dtypes
  args: {cache: "T[slots, d]", row: "T[d]", slot: int}
  returns: {out: "T[slots, d]"}
  inplace: {out: cache}
  kernel: {cpu: rust}
