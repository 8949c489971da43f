- op: normalized_embedding
  doc: Sums the rows that each bag names, from a table that is squashed and normalized first.
  args:
    table: T[rows, d]
    ids: I[..., n]
  returns:
    out: T[..., d]
  formula: |
    squashed[r, j] = tanh(table[r, j])
    scale[r] = rsqrt(1 + sum(squashed[r, j] ** 2 for j in range(d)))
    out[j] = sum(squashed[ids[k], j] * scale[ids[k]] for k in range(n) if ids[k] >= 0)
