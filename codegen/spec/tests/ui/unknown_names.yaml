- op: f
  args: {x: "T[..., n]", weight: "T[n]"}
  returns: {y: "T[..., n]"}
  formula: |
    a = wieght[0]
    b = sigmiod(x[0])
    c = relu(x[0])
    d = x(0)
    g = exp
    h = true
    j = x[k]
    l = later + 1
    later = e
    m = f(x[0])
    y[i] = x[i]
