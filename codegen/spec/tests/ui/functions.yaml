- op: f
  args: {x: "T[..., n]"}
  returns: {y: "T[..., n]"}
  formula: |
    a = sum(x)
    b = max(x)
    c = exp(1, 2)
    d = clamp(x[0], min=0, max=1)
    e = exp(x[i] for i in range(n))
    g = argmax(x[i] for i in range(n) for j in range(n))
    h = min()
    y[i] = x[i]
