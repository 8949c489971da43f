- op: _power
  args: {x: "T[...]", k: int}
  returns: {y: "T[...]"}
  formula: |
    h: float[k]
    h[t] = x * (h[t - 1] if t > 0 else 1)
    y = h[k - 1]

- op: f
  args: {x: "T[..., n]"}
  returns: {y: "T[..., n]"}
  formula: |
    a[i] = x[i] + sum(_power(x[j], 2) for j in range(i))
    b[i] = _power(x[i], i)
    y[t] = x[t] + (_power(y[t - 1], 2) if t > 0 else 0)
