- op: optional_key
  args:
    query: T[..., (heads, d)]
    key: T[..., (key_heads, d)] | None
    w: T[d]
  returns:
    query_out: T[..., (heads, d)]
    key_out: T[..., (key_heads, d)] if key is not None else None
    key_sum: T[key_heads] if key is not None else None
  requires: d > 0
  formula: |
    query_out[a, i] = query[a, i] * w[i]
    scale: float[key_heads] if key is not None else None
    scale[a] = rsqrt(mean(key[a, i] ** 2 for i in range(d)) + 1)
    key_out[a, i] = exp(key[a, i] * scale[a] * w[i] - max(key[a, k] for k in range(d)))
    key_sum[a] += key_out[a, i] ** 2

- op: optional_statistics
  args: {x: "T[..., n]", statistics: bool}
  returns:
    y: T[..., n]
    mu: T[...] if statistics else None
    running: T[..., n] if statistics else None
  formula: |
    mu = mean(sin(x[i]) for i in range(n))
    y[i] = x[i] * mu
    running[i] = x[i] * (running[i - 1] if i > 0 else 1)

- op: optional_lengths
  args: {x: "T[n]", ids: "I[n]", k: int, bins: "int | None = None"}
  returns:
    head: T[k - 2] if k >= 2 else None
    picked: T[n] if k == 1 else None
    sums: T[bins] if bins is not None else None
    first: T[()]
  formula: |
    head[i] = exp(x[i]) * (head[i - 1] if i > 0 else 1)
    picked[i] = sin(x[ids[i]])
    sums[ids[i]] += x[i] ** 3
    first = picked[0] + (sum(sums[b] ** 2 for b in range(bins)) if bins is not None else 0)

- op: only_return_is_optional
  args: {x: "T[n]", scale: "float | None = None"}
  returns: {y: "T[n] if scale is not None else None"}
  formula: y[i] = tanh(x[i] * scale)
