- op: spellings
  args: {a: "T[2 * h]", b: "T[h * 2]", c: "T[h + h]"}
  returns: {y: "T[(h + 1) * 2 - 2]"}
  inplace: {y: b}
  formula: |
    t[i] = a[i] + b[i] + c[i]
    y[i] = t[i]

- op: conditions
  args:
    x: T[..., n]
    shift: int
    flag: bool
    bias: T[m] | None = None
    p: float | None = None
  returns: {y: "T[..., n]"}
  requires:
    - -n < shift <= n
    - abs(shift) + flag < min(n, 8, 9)
    - bias is None or m > 0
    - (0 <= p < 1) if p is not None else not flag
    - n / 2 > 2 ** -1
  formula: y[i] = x[i]
