- op: sinkhorn
  args:
    cost: T[..., n, m]
  returns:
    plan: T[..., n, m]
  formula: |
    u[i] = -logsumexp(-cost[i, j] for j in range(m))
    v[j] = -logsumexp(u[i] - cost[i, j] for i in range(n))
    plan[i, j] = exp(u[i] + v[j] - cost[i, j])
