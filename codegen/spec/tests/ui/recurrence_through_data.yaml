- op: f
  args: {x: "T[n, m]", link: "I[n, m]"}
  returns: {y: "T[n, m]"}
  formula: |
    from_here[t, c] = link[t, c]
    y[t, c] = x[t, c] + (y[t - 1, from_here[t, c]] if t > 0 else 0)
