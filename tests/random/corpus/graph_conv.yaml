- op: graph_conv
  doc: Passes messages along edges, and divides by each node's degree.
  args:
    x: T[nodes, d]
    edges: I[2, m]
    weight: T[m]
  returns:
    y: T[nodes, d]
  formula: |
    degree: int[nodes]
    degree[edges[1, e]] += 1
    inbox: float[nodes, d]
    inbox[edges[1, e], j] += x[edges[0, e], j] * weight[e]
    y[v, j] = inbox[v, j] / max(degree[v], 1)
