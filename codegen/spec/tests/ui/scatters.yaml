- op: f
  args: {x: "T[..., n]", ids: "I[n]", w: "T[width]"}
  returns: {y: "T[..., n]"}
  formula: |
    a[ids[r]] += x[r]
    b += x[k + 1]
    c += x[k] * w[k]
    d += x[0]
    e = d
    d += x[1]
    g: bool[n]
    g[k] += True
    h: int[n]
    h[k] += x[k]
    j += x[widht - 1]
    for k in range(n):
        running += x[k]
        l += running
    m = running
    y[i] = x[i]
