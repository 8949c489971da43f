# Locals that the compiler stores in some calls, and computes again in others.

- op: shared_statistics
  args: {x: "float32[..., n]", weight: "float32[m]", ids: "int64[m]"}
  returns: {y: "float32[..., n]"}
  grad_order: 0
  formula: |
    count: float[n]
    count[ids[j]] += 1
    y[i] = x[i] * count[i] + sum(exp(weight[j]) for j in range(m))

- op: linear_attention
  args: {query: "float64[n, d]", key: "float64[n, d]", value: "float64[n, e]"}
  returns: {y: "float64[n, e]"}
  grad_order: 0
  formula: |
    state[a, b] = sum(key[i, a] * value[i, b] for i in range(n))
    y[i, b] = sum(query[i, a] * state[a, b] for a in range(d))

- op: look_up
  args: {ids: "int64[k]", entries: int}
  returns: {y: "float64[k]"}
  formula: |
    table: float[entries]
    table[j] = exp(-j / 8)
    y[a] = table[ids[a]]

- op: gather_twice
  args: {x: "float64[n]", inner: "int64[k]", outer: "int64[k]"}
  returns: {y: "float64[k]"}
  grad_order: 0
  formula: |
    first[a] = exp(x[inner[a]])
    y[a] = first[outer[a]]

- op: guarded_series
  args: {x: "float64[n]", terms: int}
  returns: {y: "float64[n]"}
  grad_order: 0
  formula: y[i] = sum(0.5 ** k for k in range(terms)) if x[i] > 5 else x[i]

- op: repeat
  args: {x: "float64[..., n]", times: int}
  returns: {y: "float64[..., times * n]"}
  grad_order: 0
  formula: y[i] = x[i % n]

- op: histograms
  doc: Threads that share a row each add to a copy of its counts.
  args: {x: "T[..., n]", ids: "int64[n]", bins: int}
  returns: {counts: "T[..., bins]"}
  grad_order: 0
  formula: counts[ids[i]] += exp(x[i])
