- op: f
  args: {x: "T[..., n]", w: "T[m"}
  returns: {y: "T[..., m]"}
  requires: m > 0
  inplace: {y: w}
  formula: |
    h: float[m]
    h[j] = w[j] * m
    t += w[k]
    y[i] = x[i] * t + h[0]

- op: g
  args: {x: "T[..., n]"}
  returns: {y: "T[..., n]"}
  formula: y[i] = f(x[i])
