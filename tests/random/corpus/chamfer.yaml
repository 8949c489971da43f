- op: chamfer
  doc: The mean squared distance from each point to its nearest in the other set.
  args:
    a: T[..., n, 3]
    b: T[..., m, 3]
  returns:
    loss: T[...]
  formula: |
    dist[i, j] = sum((a[i, k] - b[j, k]) ** 2 for k in range(3))
    loss = (mean(min(dist[i, j] for j in range(m)) for i in range(n))
            + mean(min(dist[i, j] for i in range(n)) for j in range(m)))
