# Locals read in every way, since each way needs its own inverse.

- op: stencil
  args: {x: "T[..., n]"}
  returns: {y: "T[..., n]"}
  formula: |
    e[i] = sin(x[i])
    y[i] = (e[i - 1] if i > 0 else 0) + 2 * e[i] * e[n - 1 - i] + 4 * (e[i + 1] if i + 1 < n else 0)

- op: strided
  args: {x: "T[2 * h]"}
  returns: {y: "T[h]", z: "T[4 * h]"}
  formula: |
    e: float[2 * h]
    e[i] = exp(x[i])
    y[i] = e[2 * i] * e[2 * i + 1] + e[i + h]
    z[i] = e[i // 2] * e[i % (2 * h)]

- op: rolled
  args: {x: "T[n]", shift: int}
  returns: {y: "T[n]", z: "T[n]"}
  formula: |
    e[i] = exp(x[i])
    y[i] = e[(i + shift) % n] * e[(shift - i) % n] * e[i]
    z[i] = e[min(i + 1, n - 1)] * e[0]

- op: convolved
  args: {x: "T[..., n]", w: "T[m]", stride: int}
  returns: {y: "T[..., n]"}
  formula: |
    e[i] = tanh(x[i])
    v[k] = w[k] ** 2
    y[t] = sum(v[k] * e[t * stride - k] for k in range(m) if 0 <= t * stride - k < n)

- op: transposed
  args: {x: "T[n, n]"}
  returns: {y: "T[n, n]", trace: "T[()]"}
  formula: |
    e[i, j] = sin(x[i, j])
    y[i, j] = e[j, i] * e[i, j] * e[i, i]
    trace = sum(e[i, i] for i in range(n))

- op: picked
  args: {x: "T[n, v]", w: "T[v]", target: "I[n]"}
  returns: {loss: "T[n]"}
  formula: |
    z[i, c] = x[i, c] * w[c]
    total[i] = logsumexp(z[i, c] for c in range(v))
    logp[i, c] = z[i, c] - total[i]
    loss[i] = 0 if target[i] < 0 else -logp[i, target[i]]

- op: gathered
  args: {table: "T[v, d]", ids: "I[..., n]"}
  returns: {y: "T[..., d]"}
  formula: |
    unit[r, c] = tanh(table[r, c])
    y[c] = sum(unit[ids[i], c] ** 2 for i in range(n) if ids[i] >= 0) + (unit[0, c] if v > 0 else 0)

- op: lazy_gather
  args: {x: "T[n]", ids: "I[m]"}
  returns: {y: "T[m]"}
  formula: |
    taken[i] = x[ids[i]]
    squared[i] = taken[i] ** 2
    y[i] = sin(squared[i]) if 0 <= ids[i] < n else 0

- op: lazy_shift
  args: {x: "T[n]", w: "T[m]"}
  returns: {y: "T[n]"}
  formula: |
    before: float[n]
    before[i] = x[i - 1] ** 2
    y[i] = sum(before[i] * w[k] for k in range(min(i, m)))

- op: lazy_missing_element
  args: {x: "T[n]"}
  returns: {y: "T[n]"}
  formula: |
    e[i] = exp(x[i])
    y[i] = sum(e[i - 1] * x[k] for k in range(i))

- op: lazy_division
  args: {x: "T[n]", by: "I[n]", at: "I[m]"}
  returns: {y: "T[m]"}
  formula: |
    scaled[i] = x[i] ** 2 * (7 // by[i])
    y[j] = scaled[at[j]] if 0 <= at[j] < n and by[at[j]] != 0 else 0

- op: lazy_scalar
  args: {x: "T[..., n]", at: "I[...]"}
  returns: {y: "T[..., n]"}
  formula: |
    chosen = exp(x[at])
    y[i] = x[i] * chosen if i < at < n else x[i]

- op: lazy_range
  args: {x: "T[n]", stops: "I[m]"}
  returns: {y: "T[m]"}
  formula: |
    total[s] = sum(x[i] ** 2 for i in range(stops[s]))
    y[s] = sin(total[s]) if stops[s] <= n else 0

- op: scatter_mean
  args: {x: "T[n, d]", ids: "I[n]", segments: int}
  returns: {y: "T[n, d]", sums: "T[segments, d]"}
  formula: |
    counts: float[segments]
    counts[ids[r]] += 1
    sums[ids[r], c] += exp(x[r, c])
    y[r, c] = x[r, c] * sums[ids[r], c] / counts[ids[r]]

- op: soft_histogram
  args: {x: "T[..., n]", w: "T[..., n] | None = None"}
  returns: {y: "T[..., 3]"}
  formula: |
    bins: float[3]
    for i in range(n):
        if 0 <= x[i] < 2:
            bins[int(x[i])] += 1 - (x[i] - floor(x[i]))
            if w is not None:
                bins[int(x[i]) + 1] += w[i] * x[i]
    y[b] = bins[b] ** 2

- op: optional_like
  args: {x: "T[..., n]", w: "T[m] | None = None"}
  returns: {own: like(w)}
  formula: |
    if w is not None:
        own[k] += sin(w[k] * sum(x[i] for i in range(n)))
