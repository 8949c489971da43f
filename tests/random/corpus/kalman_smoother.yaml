- op: kalman_smoother
  doc: Filters a noisy random walk, and then smooths it from the last step back.
  args:
    z: T[..., n]
    noise: T[...]
    drift: float = 0.25
  returns:
    level: T[..., n]
    variance: T[..., n]
  formula: |
    for t in range(n):
        prior[t] = (p[t - 1] if t > 0 else 1) + drift
        gain[t] = prior[t] / (prior[t] + noise ** 2 + 0.1)
        x[t] = gain[t] * z[t] + ((1 - gain[t]) * x[t - 1] if t > 0 else 0)
        p[t] = (1 - gain[t]) * prior[t]
    for t in reversed(range(n)):
        pull[t] = p[t] / prior[t + 1] if t + 1 < n else 0
        level[t] = x[t] + (pull[t] * (level[t + 1] - x[t]) if t + 1 < n else 0)
        variance[t] = p[t] + (pull[t] ** 2 * (variance[t + 1] - prior[t + 1]) if t + 1 < n else 0)
