- op: scale
  args: {x: "T[...]", by: float}
  returns: {y: "T[...]"}
  kernel: {cpu: rust}

- op: shift
  dtypes: {W: [float32, bfloat16]}
  args:
    x: T[..., n]
    bias: W[n] | None
    mode: Literal["left", "right"]
  returns: {y: "T[..., n]"}
  kernel: {cpu: rust}

- op: nms
  args: {boxes: "T[n, 4]", scores: "T[n]"}
  returns: {keep: "int64[k <= n]"}
  kernel: {cpu: rust}

- op: append
  args: {cache: "T[slots, d]", lengths: "I[slots]"}
  returns: {out: "T[slots, d]"}
  inplace: {out: cache}
  skip_transform: [lengths]
  kernel: {cpu: rust}

- op: double
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  formula: y = 2 * x
