- op: widest
  args: {x: "T[..., n]"}
  returns: {y: "T[..., n]"}
  formula: |
    seen[t] = x[t] > 0 or (t > 0 and seen[t - 1])
    count[t] = seen[t] + (count[t - 1] if t > 0 else 0)
    halved[t] = (halved[1 + t] / 2 if t < n - 1 else count[t])
    y[t] = halved[t]

- op: through_data
  args: {x: "T[n, m]", link: "I[n, m]"}
  returns: {y: "T[n, m]"}
  grad_order: 0
  formula: y[t, c] = x[t, c] + (y[t - 1, link[t, c]] if t > 0 else 0)
