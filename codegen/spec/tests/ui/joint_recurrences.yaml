- op: order
  args: {x: "T[n, d]", lag: int}
  returns: {y: "T[n, d]"}
  formula: |
    for t in range(n):
        a[t, j] = x[t, j] + b[t, j]
        b[t, j] = x[t, j] + (a[t + 1, j] if t + 1 < n else 0)
        c[t, j] = x[t, j] + c[t, j]
        e[t, j] = x[t, j] + a[t - lag, j]
        f[t, j] = x[t, j] + sum(g[s, j] for s in range(t + 1))
        g[t, j] = x[t, j] + g[t, j - 1] + g[t, j + 1]
    for t in reversed(range(n)):
        y[t, j] = x[t, j] + (y[t - 1, j] if t > 0 else 0)

- op: blocks
  args: {x: "T[n, d]", length: "I[()]"}
  returns: {y: "T[n, d]"}
  formula: |
    for t in range(1, n):
        a[t] = x[t, 0]
    for t in range(length):
        b[t] = x[t, 0]
    for t in range(n - 1):
        y[t, j] = x[t, j]
    for t in range(n):
        c: float[n]
        e[t] = x[t, 0]
        gate = x[t, 1]
        f[j, t] = x[t, j]
        total += x[t, 0]
        if t > 0:
            g[t] = x[t, 0]
    for t in range(n):
        h[t, j] = k[t - 1, j] if t > 0 else 0
        k[t, j] = h[t, j]
    if n > 0:
        for t in range(n):
            m[t] = x[t, 0]
    for n in range(d):
        p[n] = x[0, n]
    q = sum(x[t, 0] for t in reversed(range(n)))

- op: through_data
  args: {x: "T[n, d]", ids: "I[d]"}
  returns: {y: "T[n, d]"}
  formula: |
    for t in range(n):
        a[t, j] = x[t, j] + (y[t - 1, ids[j]] if t > 0 else 0)
        y[t, j] = tanh(a[t, j])
