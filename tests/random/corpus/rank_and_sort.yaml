- op: rank_and_sort
  doc: A stable sort, by counting the smaller elements.
  args:
    x: T[..., n]
  returns:
    rank: int32[..., n]
    ordered: T[..., n]
  formula: |
    rank[i] = sum(x[j] < x[i] or (x[j] == x[i] and j < i) for j in range(n))
    ordered[rank[i]] += x[i]
