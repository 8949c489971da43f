- op: graph_attention
  doc: Each node's mean of its neighbours' features, weighted by a softmax over its incoming edges.
  args:
    x: T[nodes, (heads, d)]
    score: T[nodes, heads]
    source: I[edges]
    target: I[edges]
  returns:
    y: T[nodes, (heads, d)]
    first_edge: int64[nodes]
  formula: |
    e[r, a] = softplus(score[source[r], a] - score[target[r], a])
    top: float[nodes, heads]
    top[target[r], a] = max(top[target[r], a], e[r, a])
    w[r, a] = exp(e[r, a] - top[target[r], a])
    total: float[nodes, heads]
    total[target[r], a] += w[r, a]
    y[target[r], a, j] += w[r, a] / total[target[r], a] * x[source[r], a, j]
    first_edge[target[r]] = min(first_edge[target[r]], r)
