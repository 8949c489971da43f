- op: normalized_lookup
  args: {w: "T[v, d]", q: "I[..., u]"}
  returns: {y: "T[..., d]"}
  formula: |
    scale[r] = rsqrt(1 + sum(w[r, j] ** 2 for j in range(d)))
    y[j] = sum(w[q[a], j] * scale[q[a]] for a in range(u) if 0 <= q[a] < v)

- op: layered_lookup
  args: {w: "T[v, d]", m: "T[d, d]", q: "I[..., u]", b: "T[d] | None = None"}
  returns: {y: "T[..., u, d]"}
  formula: |
    e[r, j] = tanh(w[r, j] + (b[j] if b is not None else 0))
    f[r, k] = e[r, k] + sin(sum(e[r, j] * m[j, k] for j in range(d)))
    g[r, k] = f[r, k] * max(f[r, j] for j in range(d))
    y[a, k] = g[q[a], k] ** 2

- op: lookup_and_whole_read
  args: {w: "T[v]", x: "T[..., v]", q: "I[...]"}
  returns: {y: "T[..., v]"}
  formula: |
    e[r] = exp(w[r]) / sum(exp(w[s]) for s in range(v))
    y[r] = x[r] * e[r] * e[q]

- op: lazy_lookup
  args: {w: "T[v]", next: "I[v]", x: "T[..., n]", q: "I[..., u]"}
  returns: {y: "T[..., n]"}
  formula: |
    e[r] = sin(w[r])
    f[r] = e[next[r]] * w[r]
    y[i] = sum(f[q[a]] * x[i] for a in range(u) if x[i] > 0.1)

- op: neighbour_lookup
  args: {w: "T[v]", near: "I[v, k]", q: "I[..., u]"}
  returns: {y: "T[..., u]"}
  formula: |
    e[r] = sin(w[r])
    f[r] = sin(sum(e[near[r, t] % v] for t in range(k)))
    g[r] = sin(sum(f[near[r, t] % v] for t in range(k)))
    y[a] = g[q[a]]
