- op: group_norm
  doc: Normalises each group of channels.
  args:
    x: T[..., groups * per, n]
    weight: T[groups * per]
    groups: int
    eps: float = 1e-5
  returns:
    y: T[..., groups * per, n]
  requires: groups > 0
  formula: |
    mu: float[groups]
    mu[g] = mean(x[g * per + c, i] for c in range(per) for i in range(n))
    var[g] = mean((x[g * per + c, i] - mu[g]) ** 2 for c in range(per) for i in range(n))
    y[c, i] = (x[c, i] - mu[c // per]) * rsqrt(var[c // per] + eps) * weight[c]
