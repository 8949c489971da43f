- op: optional_key
  args:
    query: T[..., (heads, d)]
    key: T[..., (key_heads, d)] | None
    d: int
  returns:
    query_out: T[..., (heads, d)]
    key_out: T[..., (key_heads, d)] if key is not None else None
    key_sum: T[key_heads] if key is not None else None
  inplace: {query_out: query, key_out: key}
  formula: |
    query_out[a, i] = 2 * query[a, i]
    scale: float[key_heads] if key is not None else None
    scale[a] = rsqrt(mean(key[a, i] ** 2 for i in range(d)))
    key_out[a, i] = key[a, i] * scale[a]
    key_sum[a] += key_out[a, i]

- op: read_by_another_return
  args: {x: "T[n]", statistics: bool, bins: "int | None = None"}
  returns:
    y: T[n]
    mu: T[()] if statistics else None
    counts: int64[bins] if bins is not None and statistics else None
  formula: |
    mu = mean(x[i] for i in range(n))
    y[i] = x[i] - mu
    counts[int(x[i])] += 1

- op: sizes_of_an_optional_argument
  args: {x: "T[n]", key: "T[m] | None = None"}
  returns:
    y: T[n]
    pairs: T[m] if key is not None else None
    running: T[m] if key is not None else None
  formula: |
    e[a] = exp(key[a]) if key is not None else 0
    y[i] = x[i] + (e[0] if key is not None else 0)
    for a in range(m - 1):
        pairs[a] += e[a] * e[a + 1]
    if key[0] > 0:
        pairs[0] += 1
    else:
        pairs[0] += 2
    for t in range(m - 1, -1, -1):
        running[t] = e[t] + (running[t + 1] if t + 1 < m else 0)
