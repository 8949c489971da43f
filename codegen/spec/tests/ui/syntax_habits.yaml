- op: f
  args: {x: "T[..., n]"}
  returns: {y: "T[..., n]"}
  formula: |
    a = x[0] ^ 2
    b = np.exp(x[0])
    c = x[0][1]
    d = x.shape[0]
    e = x[1:]
    g = 2x
    h = 2(a + b)
    j = a > 0 ? a : b
    k = a > 0 && b > 0
    l = !(a > 0)
    m = x @ x
    o = sum([x[i] for i in range(n)])
    p = (a + b)[0]
    q = a if b > 0
    r = a if b = 0 else 1
    s = mode in ("a", "b")
    t = lambda * 2
    u = a is 0
    v = a < b is None
    return a
    y[i] = x[i]
