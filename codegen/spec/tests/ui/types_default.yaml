- op: f
  args:
    x: T[..., n]
    a: T[n] = None
    b: T[n] = 0
    c: int = 1.5
    d: float = "1"
    e: bool = true
    g: float | None = null
    h: float
  returns: {y: "T[..., n]"}
  formula: y[i] = x[i]
