# `state` is stored in the calls that can afford it.
- op: linear_attention
  args:
    query: T[..., n, d]
    key: T[..., n, d]
    value: T[..., n, e]
  returns:
    y: T[..., n, e]
  formula: |
    state[a, b] = sum(key[i, a] * value[i, b] for i in range(n))
    y[i, b] = sum(query[i, a] * state[a, b] for a in range(d))
