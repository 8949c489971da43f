- op: pairwise_distance
  doc: The Manhattan or Euclidean distance of every pair of rows.
  args:
    a: T[n, d]
    b: T[m, d]
    norm: Literal["l1", "l2"] = "l2"
  returns:
    dist: T[n, m]
  formula: |
    dist[i, j] = (sum(abs(a[i, k] - b[j, k]) for k in range(d)) if norm == "l1"
                  else sqrt(sum((a[i, k] - b[j, k]) ** 2 for k in range(d))))
