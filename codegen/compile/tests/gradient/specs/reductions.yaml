- op: every_reduction
  args: {x: "T[..., n]"}
  returns: {a: "T[...]", b: "T[...]", c: "T[...]", d: "T[...]", e: "T[...]"}
  requires: n > 0
  formula: |
    a = prod(x[i] for i in range(n))
    b = max(x[i] * x[i] for i in range(n)) * min(x[i] for i in range(n))
    c = mean(x[i] ** 3 for i in range(n))
    d = logsumexp(x[i] * 0.3 for i in range(n))
    e = x[argmax(x[i] for i in range(n))] ** 2 if any(x[i] > 0 for i in range(n)) else 0

- op: filtered
  args: {x: "T[..., n]", keep: "bool[..., n]"}
  returns: {y: "T[...]"}
  formula: |
    y = (sum(log(x[i]) for i in range(n) if x[i] > 0) + prod(x[i] for i in range(n) if keep[i])
         + (mean(x[i] ** 2 for i in range(n) if keep[i]) if any(keep[i] for i in range(n)) else 0))

- op: several_loops
  args: {x: "T[n, m]"}
  returns: {y: "T[()]"}
  requires: [n > 0, m > 0]
  formula: |
    y = (mean(x[i, j] ** 2 for i in range(n) for j in range(m)) * max(x[i, j] for i in range(n) for j in range(m))
         + mean(sin(x[i, j]) for i in range(n) for j in range(min(i + 1, m))))

- op: nested
  args: {a: "T[n, d]", b: "T[m, d]"}
  returns: {y: "T[()]"}
  requires: m > 0
  formula: y = sum(min(sum((a[i, k] - b[j, k]) ** 2 for k in range(d)) for j in range(m)) for i in range(n))

- op: inline_softmax
  args: {x: "T[..., n]"}
  returns: {y: "T[..., n]"}
  formula: y[i] = exp(x[i]) / sum(exp(x[j]) for j in range(n))

- op: causal_attention
  args: {q: "T[..., n, d]", k: "T[..., n, d]", v: "T[..., n, d]"}
  returns: {y: "T[..., n, d]"}
  formula: |
    s[i, j] = sum(q[i, c] * k[j, c] for c in range(d))
    total[i] = logsumexp(s[i, j] for j in range(i + 1)) + 0 * q[i, 0]
    y[i, c] = sum(exp(s[i, j] - total[i]) * v[j, c] for j in range(i + 1))

- op: banded
  args: {x: "T[n]", w: "T[n]"}
  returns: {y: "T[n]"}
  formula: |
    s[i, j] = tanh(x[i] * w[j])
    y[i] = sum(s[i, j] * w[j] for j in range(max(i - 2, 0), i + 1)) + s[i, i]

- op: running_extremes
  args: {x: "T[..., n]"}
  returns: {y: "T[..., n]"}
  formula: y[i] = max(x[j] * 0.3 for j in range(i + 1)) * prod(x[j] for j in range(i, n))

- op: ragged_softmax_pool
  args: {x: "T[n]", offsets: "I[b + 1]"}
  returns: {y: "T[b]"}
  formula: |
    e[r] = exp(x[r])
    y[s] = sum(x[r] * e[r] / sum(e[p] for p in range(offsets[s], offsets[s + 1]))
               for r in range(offsets[s], offsets[s + 1]))

- op: ragged_max
  args: {x: "T[n, d]", lengths: "I[b]"}
  returns: {y: "T[b, d]"}
  formula: y[s, c] = max(sin(x[r, c] * s) for r in range(lengths[s])) if lengths[s] > 0 else 0

- op: max_pool2d
  args: {x: "T[..., h, w]", size: int}
  returns: {y: "T[..., h // size, w // size]"}
  requires: size > 0
  formula: y[i, j] = max(x[i * size + p, j * size + q] ** 2 for p in range(size) for q in range(size))

- op: batch_sums
  args: {x: "T[..., n]", w: "T[..., n]", u: "T[n]"}
  returns: {total: "T[()]", columns: "T[n]", own: like(w)}
  formula: |
    p[i] = x[i] * w[i] * u[i]
    total += p[i] ** 2
    columns[i] += sin(p[i])
    own[i] += p[i] * x[i]
