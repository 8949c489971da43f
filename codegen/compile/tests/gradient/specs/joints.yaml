- op: gated_cell
  args: {x: "T[..., steps, (2, d)]", w: "T[(2, d), d]", h0: "T[..., d] | None = None"}
  returns: {h: "T[..., steps, d]", c: "T[..., steps, d]"}
  formula: |
    for t in range(steps):
        z[t, g, j] = x[t, g, j] + sum(
            w[g, j, k] * (h[t - 1, k] if t > 0 else h0[k] if h0 is not None else 0) for k in range(d))
        c[t, j] = sigmoid(z[t, 0, j]) * (c[t - 1, j] if t > 0 else 0) + tanh(z[t, 1, j])
        h[t, j] = tanh(c[t, j])

- op: kalman
  args: {z: "T[n]", q: "T[()]", r: "T[()]"}
  returns: {x: "T[n]"}
  formula: |
    for t in range(n):
        prior[t] = (p[t - 1] if t > 0 else 1) + q * q
        gain[t] = prior[t] / (prior[t] + r * r + 0.1)
        x[t] = gain[t] * z[t] + ((1 - gain[t]) * x[t - 1] if t > 0 else 0)
        p[t] = (1 - gain[t]) * prior[t]

- op: members_of_every_kind
  args: {x: "T[n, d]", state: bool}
  returns: {y: "T[n]", b: "T[n, d] if state else None"}
  formula: |
    for t in reversed(range(n)):
        late[t] = sum(b[s, j] for s in range(t + 1, n) for j in range(d))
        count[t] = (count[t + 1] if t + 1 < n else 0) + (late[t] > 0)
        a[t, j] = sin(x[t, j] + late[t]) + (a[t, j - 1] * x[t, j] if j > 0 else 0)
        b[t, j] = max(a[s, j] * count[s] for s in range(t, min(t + 2, n))) + a[t, d - 1 - j]
        unread[t] = exp(late[t])
    y[t] = late[t] * count[t] + sum(x[t, j] for j in range(d))

- op: filter
  args: {x: "T[..., n]", a: "T[m]"}
  returns: {y: "T[..., n]"}
  formula: y[t] = x[t] - sum(a[k] * y[t - k] for k in range(1, min(m, t + 1)))

- op: back_substitution
  args: {u: "T[n, n]", b: "T[n, d]"}
  returns: {x: "T[n, d]"}
  formula: x[i, j] = (b[i, j] - sum(u[i, k] * x[k, j] for k in range(i + 1, n))) / (2 + u[i, i])

- op: cholesky
  args: {a: "T[n, n]"}
  returns: {l: "T[n, n]"}
  formula: |
    l[i, j] = (
        (a[i, j] - sum(l[i, k] * l[j, k] for k in range(j))) / l[j, j] if j < i
        else sqrt(9 + a[i, i] - sum(l[i, k] ** 2 for k in range(j))) if j == i
        else 0)

- op: strided_and_filtered_self_reads
  args: {x: "T[n]", lag: int}
  returns: {y: "T[n]"}
  requires: lag > 0
  formula: |
    a[t] = x[t] + sum(sin(a[t - 2 * k]) for k in range(1, t // 2 + 1))
    b[t] = a[t] + sum(b[k] * x[k] for k in range(n) if k > t)
    c[t] = b[t] + logsumexp(c[k - 1] if k > 0 else 0 for k in range(t + 1))
    y[t] = c[t] + prod(tanh(y[s]) for k in range(lag, lag + 2) for s in [t - k] if s >= 0)

- op: best_split
  args: {s: "T[n, n]"}
  returns: {y: "T[n, n]"}
  formula: |
    y[i, j] = s[i, j] + (logsumexp(y[i, k] + y[k + 1, j] for k in range(i, j)) if i < j else 0)

- op: self_reads_in_a_range_from_data
  args: {x: "T[n]", first: "I[n]"}
  returns: {y: "T[n]"}
  formula: y[t] = x[t] + sum(tanh(y[k]) for k in range(first[t], t))
