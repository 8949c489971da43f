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
    c = sum(_power(x[k0] * k1 * k2 * k3 * k4 * k5 * k6 * k7 * k8 * k9 * k10 * k11 * k12 * k13 * k14 * k15 * k16 * k17 * k18 * k19 * k20 * k21 * k22 * k23 * k24 * k25 * k26 * k27 * k28 * k29 * k30 * k31, 2)
        for k0 in range(n) for k1 in range(n) for k2 in range(n) for k3 in range(n)
        for k4 in range(n) for k5 in range(n) for k6 in range(n) for k7 in range(n)
        for k8 in range(n) for k9 in range(n) for k10 in range(n) for k11 in range(n)
        for k12 in range(n) for k13 in range(n) for k14 in range(n) for k15 in range(n)
        for k16 in range(n) for k17 in range(n) for k18 in range(n) for k19 in range(n)
        for k20 in range(n) for k21 in range(n) for k22 in range(n) for k23 in range(n)
        for k24 in range(n) for k25 in range(n) for k26 in range(n) for k27 in range(n)
        for k28 in range(n) for k29 in range(n) for k30 in range(n) for k31 in range(n))
    d[i] = _power(x[i], -1)
