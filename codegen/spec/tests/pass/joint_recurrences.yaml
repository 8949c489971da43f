- op: gated
  args: {x: "T[..., steps, (2, d)]", w: "T[d, d]"}
  returns: {h: "T[..., steps, d]"}
  formula: |
    for t in range(steps):
        z[t, j] = sum(w[j, k] * c[t - 1, k] for k in range(d)) if t > 0 else 0
        resets[t] = (resets[t - 1] if t > 0 else 0) + (z[t, 0] > 0)
        c[t, j] = sigmoid(x[t, 0, j]) * z[t, j] + (c[t, j - 1] if j > 0 else 0)
        h[t, j] = sum(c[s, j] for s in range(t + 1)) * resets[t]

- op: backwards
  args: {x: "T[n]"}
  returns: {a: "T[n]", b: "T[n]", c: "T[n]"}
  formula: |
    for t in reversed(range(n)):
        a[t] = x[t] + (b[t + 1] if t < n - 1 else 0)
        b[t] = tanh(a[t])
    for t in range(n):
        c[t] = a[t]

- op: _chebyshev
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  formula: |
    for k in range(4):
        first[k] = x * first[k - 1] - (1 - x * x) * second[k - 1] if k > 0 else 1
        second[k] = x * second[k - 1] + first[k - 1] if k > 0 else 0
    y = first[3]

- op: calls_it
  args: {x: "T[n]"}
  returns: {y: "T[n]"}
  formula: y[i] = _chebyshev(x[i])

- op: at_a_reductions_index
  args: {x: "T[n]", a: "T[m]", lag: int}
  returns: {y: "T[n]"}
  requires: lag > 0
  formula: |
    b[t] = x[t] - sum(a[k] * b[t - k] for k in range(1, min(m, t + 1)))
    c[t] = b[t] - sum(c[k] for k in range(t + 1, n))
    d[t] = c[t] - sum(d[k - 1] for k in range(1, t + 1))
    e[t] = d[t] - sum(e[s] for k in range(m) for s in [t - 1 - k] if s >= 0)
    y[t] = e[t] - sum(y[t - k] for k in range(lag, t + 1))
