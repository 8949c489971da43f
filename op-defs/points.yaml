# Sums over sets of points, and over the segments of a graph.

- op: gaussian_sum
  doc: Sums weighted Gaussians at each query point, without the n-by-m matrix.
  args:
    query: T[n, d]
    centre: T[m, d]
    weight: T[m]
    sigma: float = 1.0
  returns:
    out: T[n]
  formula: |
    dist2[i, j] = sum((query[i, k] - centre[j, k]) ** 2 for k in range(d))
    out[i] = sum(weight[j] * exp(-dist2[i, j] / (2 * sigma ** 2)) for j in range(m))

- op: segment_sum
  doc: Adds each row into the segment that its id names.
  args:
    x: T[n, d]
    ids: I[n]
    segments: int
  returns:
    out: T[segments, d]
  formula: out[ids[r], j] += x[r, j]

- op: scatter_max
  doc: The largest of the rows that each segment's id names, or -inf where there is none.
  args:
    x: T[n, d]
    ids: I[n]
    segments: int
  returns:
    out: T[segments, d]
  formula: out[ids[r], j] = max(out[ids[r], j], x[r, j])

- op: segment_softmax
  doc: A softmax down each column, among the rows that have the same id. The ids need not be sorted.
  args:
    x: T[n, d]
    ids: I[n]
    segments: int
  returns:
    y: T[n, d]
  formula: |
    top: float[segments, d]
    total: float[segments, d]
    top[ids[r], j] = max(top[ids[r], j], stop_gradient(x[r, j]))
    e[r, j] = exp(x[r, j] - top[ids[r], j])
    total[ids[r], j] += e[r, j]
    scale[s, j] = 1 / total[s, j]
    y[r, j] = e[r, j] * scale[ids[r], j]
