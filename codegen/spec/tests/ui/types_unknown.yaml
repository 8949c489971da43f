- op: f
  args:
    x: f32[..., n]
    a: W[n]
    b: flaot32[n]
    c: int[n]
    d: uint32[n]
    e: T
    g: str
    h: Tensor
    j: float32
    k: double
    l: flaot
    m: 3
    o: Optional[T[n]]
    p: like(x)
    q: np.float32[n]
    r: float | int
    s: T[]
    t: T[n] extra
    u: T[:]
  returns: {y: "T[..., n]"}
  formula: y[i] = x[i]
