- op: f
  args: {x: "T[..., n]", bias: "T[m] | None", top: float | None}
  returns: {y: "T[..., n]"}
  requires:
    - n
    - x[0] > 0
    - sqrt(n) > 2
    - m > 0
    - top > 0
    - n = 3
    - y[0] > 0
    - size > 0
  formula: y[i] = x[i]

- op: g
  args: {x: "T[..., n]"}
  returns: {y: "T[..., n]"}
  requires: [n > 0, min(n, 4) > 1]
  formula: y[i] = x[i]
