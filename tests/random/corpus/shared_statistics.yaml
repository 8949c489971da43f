# A sum and a scatter that run once, ahead of the batch that reads them.
- op: shared_statistics
  args:
    x: T[..., n]
    weight: T[m]
    ids: I[m]
  returns:
    y: T[..., n]
  formula: |
    count: float[n]
    count[ids[j]] += 1
    y[i] = x[i] * count[i] + sum(exp(weight[j]) for j in range(m))
