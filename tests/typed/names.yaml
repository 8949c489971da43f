# These only have to compile, so they have kernels for no device here.
- op: type
  doc: "```\npanic!()\n```\n\n    panic!()\n*/ \u202e"
  dtypes: {Option: [float32, float64], Results: [int8, int64], W: [float64, float16]}
  args:
    self: Option[n]
    self_: Results[n]
    fn: W[..., n]
    Ok: float[n]
    OP: int = -9223372036854775807
    café: float = -inf
    gen: 'Literal["", "1", "a b", "a-b", "None", "Self"] | None = "1"'
  returns:
    crate: float[n]
    Some: Option[n]
    y: W[..., n]
  inplace: {Some: self}
  kernel: {cuda: none.cu}

- op: gradient
  args: {x: "float[a, b, c, d, e, f, g]", Gradients: "int32[()]"}
  returns: {y: "T[()]", z: "float[()]"}
  kernel: {cuda: none.cu}

- op: f64
  args: {str: bool = True}
  returns: {opsmith: "float[2]"}
  kernel: {cuda: none.cu}
