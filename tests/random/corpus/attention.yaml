- op: attention
  doc: Scaled dot-product attention, with an optional causal mask.
  args:
    query: T[..., n, d]
    key: T[..., m, d]
    value: T[..., m, e]
    causal: bool = False
  returns:
    out: T[..., n, e]
  formula: |
    score[i, j] = (-inf if causal and j > i
                   else sum(query[i, k] * key[j, k] for k in range(d)) * rsqrt(d + 1))
    total: float[n]
    total[i] = logsumexp(score[i, j] for j in range(m))
    out[i, c] = sum(exp(score[i, j] - total[i]) * value[j, c] for j in range(m))
