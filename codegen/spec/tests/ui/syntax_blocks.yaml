- op: f
  args: {x: "T[..., n]"}
  returns: {y: "T[..., n]"}
  formula: |
    for k in range(n)
        t += x[k]
    y[i] = x[i] * t

- op: g
  args: {x: "T[..., n]"}
  returns: {y: "T[..., n]"}
  formula: |
    if n > 0:
    y[i] = x[i]

- op: h
  args: {x: "T[..., n]"}
  returns: {y: "T[..., n]"}
  formula: |
    if n > 0:
        t += 1
      t += 2
    y[i] = x[i] * t

- op: j
  args: {x: "T[..., n]"}
  returns: {y: "T[..., n]"}
  formula: |
    if n > 0:
        t += 1
    else
        t += 3
    y[i] = x[i] * t
