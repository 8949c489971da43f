- op: attributes
  args:
    x: float[()]
    a: None | int
    b: int = -2 ** 3
    c: float = -inf
    d: float | None = 1 / 4
    e: Literal['x\x3a y', "a\"b", "\u00e9\t"] | None = None
    g: bool = False
    h: int = -9223372036854775808
  returns: {y: "float16[()]"}
  formula: y = x

- op: variables
  args: {x: "T[..., n]", w: "W[n]", keep: "bool[n]"}
  returns: {y: "T[..., n]", at: "I[...]"}
  dtypes: {W: float32, I: [int64, uint8]}
  skip_transform: keep
  inplace: {y: x}
  formula: y[i] = x[i] * w[i]; at = argmax(x[i] for i in range(n) if keep[i])

- op: nms
  args: {boxes: "T[n, 4]", threshold: float}
  returns: {keep: "int64[k <= n]", kept: "T[k, 4]"}
  kernel: {cpu: rust, cuda: csrc/nms.cu}
