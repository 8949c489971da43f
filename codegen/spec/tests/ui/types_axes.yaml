- op: f
  args:
    x: T[..., n]
    a: T[n, ...]
    b: T[n / 2]
    c: T[n ** 2]
    d: T[-1]
    e: T[eps]
    g: T[count]
    h: T[y]
    j: T[k <= n]
    l: T[n // 0]
    m: T[99999999999999999999]
    eps: float
    count: int | None
  returns: {y: "T[..., n]"}
  formula: y[i] = x[i]
