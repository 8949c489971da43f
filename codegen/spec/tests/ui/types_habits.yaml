op: f
args:
  a: list[int]
  b: T[*batch, n]
  c: 1e-6
  d: T[n]?
  e: T[…, n]
  g: Literal[“a”]
returns: {y: "T[()]"}
formula: y = 0
