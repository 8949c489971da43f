- op: _power
  args: {x: "T[...]", k: int}
  returns: {y: "T[...]"}
  formula: |
    h: float[k]
    h[t] = x * (h[t - 1] if t > 0 else 1)
    y = h[k - 1]

- op: _table
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  formula: |
    c: float[3]
    c[k] = 1 / (k + 1)
    bins: float[2]
    for k in range(3):
        bins[k % 2] += c[k] * x
    y = bins[0] - bins[1]

- op: caller
  args: {x: "T[..., n]"}
  returns: {y: "T[..., n]"}
  formula: |
    a = sum(_power(x[j], 3) for j in range(1, n))
    y[i] = _table(x[i - 1]) + a if i > 0 else 0
