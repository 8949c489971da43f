- op: f
  args: {x: "T[..., n]"}
  returns: {y: "T[..., n]"}
  formula: |
    a: float32[n]
    y: float[n]
    half = n // 2
    b: float[half]
    c: float[rows]
    d: float[n]
    e: float[n]
    e[i, j] = 0
    if n > 0:
        g: float[n]
        h = 1
    y[i] = x[i]
