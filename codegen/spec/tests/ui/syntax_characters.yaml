- op: f
  args: {x: "T[..., n]"}
  returns: {y: "T[..., n]"}
  formula: |
    a = x[0] − 1
    b = x[0]² × 2
    c = 1 + 2
    d = 007
    e = "open
    g = "\q"
    h = 1 $ 2
    j = 1__0
    y[i] = x[i]
