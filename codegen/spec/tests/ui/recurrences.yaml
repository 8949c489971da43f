- op: f
  args: {x: "T[..., n]"}
  returns: {y: "T[..., n]"}
  formula: |
    a[t] = a[t] + x[t]
    b = b + 1
    c[t] = x[t] + c[t - 1] + c[t + 1]
    d[t] = x[t] + d[t // 2]
    e[t] = x[t] + e[t - n]
    y[i] = x[i]
