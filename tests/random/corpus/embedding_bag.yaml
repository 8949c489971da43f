- op: embedding_bag
  doc: Averages the rows of a table that each bag names, skipping padding.
  args:
    table: T[rows, d]
    ids: I[..., n]
    weight: T[..., n] | None = None
  returns:
    out: T[..., d]
  formula: |
    count = sum(ids[k] >= 0 for k in range(n))
    out[j] = sum(table[ids[k], j] * (weight[k] if weight is not None else 1)
                 for k in range(n) if ids[k] >= 0) / max(count, 1)
