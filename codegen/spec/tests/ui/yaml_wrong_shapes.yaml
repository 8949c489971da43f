- just text

- op: [f]
  doc: {a: b}
  args: [x]
  returns:
    y:T[n]
  dtypes: [float32]
  formula:
    - y = x

- op: g
  args:
    x:
    w: [n]
  returns: {y: "T[..., n]"}
  inplace: y
  formula: y[i] = x[i]
