op: f
args: {x: "T[...]"}
returns: {y: "T[...]"}
formula: |
  a = np.maximum(x, 0)
  b = F.silu(x)
  c = x.to(float32)
  d = 2 x
  e = (x + 1)(x - 1)
  // The result.
  y = x
  + 1
