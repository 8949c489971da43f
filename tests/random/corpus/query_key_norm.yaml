- op: query_key_norm
  doc: Normalises each head of a query and of an optional key, in place.
  args:
    query: T[..., (heads, d)]
    key: T[..., (key_heads, d)] | None
    weight: T[d]
  returns:
    query_out: T[..., (heads, d)]
    key_out: T[..., (key_heads, d)] if key is not None else None
  requires: d > 0
  inplace: {query_out: query, key_out: key}
  formula: |
    scale[a] = rsqrt(mean(query[a, i] ** 2 for i in range(d)) + 0.01)
    query_out[a, i] = cast(query[a, i] * scale[a], T) * weight[i]
    key_out[a, i] = key[a, i] * rsqrt(mean(key[a, k] ** 2 for k in range(d)) + 0.01) * weight[i]
