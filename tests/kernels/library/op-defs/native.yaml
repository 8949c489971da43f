# An op with a prefix is the op of rust.yaml that has the rest of its name.

- op: cpp_axpy
  args: {x: "T[...]", y: "T[...]", a: float = 2.0}
  returns: {out: "T[...]"}
  formula: out = a * x + y
  kernel: {cpu: csrc/kernels.cc}

- op: cpp_pick
  args: &pick
    x: T[...]
    keep: bool[...] | None = None
    other: float | None = None
    negate: bool = False
    mode: Literal["plain", "squäre\"d"] = "plain"
  returns: {y: "T[...]"}
  kernel: {cpu: ./csrc/kernels.cc}

- op: cpp_scale_rows
  args: &scale_rows {x: "T[..., n]", w: "T[..., n]", bias: "T[n] | None = None"}
  returns: {y: "T[..., n]"}
  kernel: {cpu: csrc/kernels.cc}
  backward: _cpp_scale_rows_grad

- op: _cpp_scale_rows_grad
  args: &grad_args {x: "T[..., n]", w: "T[..., n]", bias: "T[n] | None", grad_y: "T[..., n]"}
  returns: &grads {grad_x: like(x), grad_w: like(w), grad_bias: like(bias)}
  kernel: {cpu: csrc/kernels.cc}

- op: cpp_above
  args: {x: "T[n]", threshold: float}
  returns: {values: "T[k <= n]", places: "int64[k]"}
  kernel: {cpu: csrc/kernels.cc}
  backward: _cpp_above_grad

- op: _cpp_above_grad
  args: {x: "T[n]", places: "int64[k]", grad_values: "T[k]"}
  returns: {grad_x: like(x)}
  kernel: {cpu: csrc/kernels.cc}

- op: round
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  kernel: {cpu: csrc/kernels.cc, cuda: csrc/kernels.cu}

- op: cpp_corner
  args: {x: "T[n, m]", rows: int, columns: int}
  returns: {y: "T[a <= n, b <= m]"}
  kernel: {cpu: csrc/kernels.cc, cuda: csrc/kernels.cu}

- op: cpp_append
  args: {cache: "T[slots, d]", rows: "T[n, d]", at: "I[n]"}
  returns: {out: "T[slots, d]"}
  inplace: {out: cache}
  kernel: {cpu: csrc/kernels.cc}

- op: cpp_decay
  args: {x: "T[...]", rate: "T[...]"}
  returns: {y: "T[...]"}
  formula: y = x * rate
  inplace: {y: x}
  kernel: {cpu: csrc/kernels.cc}

- op: cpp_inspect
  args: {raw: "T[..., a, b]", plain: "T[..., a, b]"}
  returns: {total: "T[...]", of_raw: "int64[..., 3]", of_plain: "int64[..., 3]"}
  skip_transform: [raw]
  kernel: {cpu: csrc/kernels.cc}

- op: cpp_fragile
  args:
    x: T[...]
    how: Literal["error", "value", "index", "text", "other"] = "error"
  returns: {y: "T[...]"}
  kernel: {cpu: csrc/kernels.cc}

- op: c_axpy
  args: {x: "T[...]", y: "T[...]", a: float = 2.0}
  returns: {out: "T[...]"}
  formula: out = a * x + y
  kernel: {cpu: csrc/kernels.c}

- op: c_pick
  args: *pick
  returns: {y: "T[...]"}
  kernel: {cpu: csrc/kernels.c}

- op: c_scale_rows
  args: *scale_rows
  returns: {y: "T[..., n]"}
  kernel: {cpu: csrc/kernels.c}
  backward: _c_scale_rows_grad

- op: _c_scale_rows_grad
  args: *grad_args
  returns: *grads
  kernel: {cpu: csrc/kernels.c}

- op: c_positive_places
  dtypes: {T: [float32]}
  args: {x: "T[n]"}
  returns: {places: "int64[k <= n]"}
  kernel: {cpu: csrc/kernels.c}

- op: c_fragile
  args: {x: "float32[...]"}
  returns: {y: "float32[...]"}
  kernel: {cpu: csrc/kernels.c}

- op: cpp_store
  dtypes: &store_dtypes {C: [float16, float8_e5m2, float8_e4m3fn]}
  args: &store {cache: "C[n]", mirror: "C[n] | None", x: "float32[n]", reports: bool}
  returns: &stored
    out: C[n]
    mirrored: C[n] if mirror is not None else None
    old: float32[n] if reports else None
  inplace: {out: cache, mirrored: mirror}
  kernel: {cpu: csrc/kernels.cc}

- op: c_store
  dtypes: *store_dtypes
  args: *store
  returns: *stored
  inplace: {out: cache, mirrored: mirror}
  kernel: {cpu: csrc/kernels.c}
