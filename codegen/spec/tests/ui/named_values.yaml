- op: f
  args: {x: "T[n]", w: "T[n] | None = None"}
  returns: {y: "T[()]"}
  formula: |
    a = sum(v for k in range(n) for v in [x[k], 0])
    b = sum(v for k in range(n) for v in [])
    c = sum(x[k] for k in range(n) for x in [k])
    d = sum(v[0] for k in range(n) for v in [x[k]])
    e = sum(v for v in [x[k]] for k in range(n))
    g = sum(v for k in range(n) for v in [w[k]] if w is not None)
    h = sum(v for k in range(n) for v in [v + 1])
    m = argmax(v for v in [x[0]])
    p = sum(x[v] for k in range(n) for v in [k / 2])
    r = sum(v for k in range(n) for v in (x[k],))
    s = sum(v for k in range(n) if (v := x[k]) > 0)
    for u in [x[0]]:
        q = u
    y = sum(v for k in range(n) for v in [x[k]]) + v
