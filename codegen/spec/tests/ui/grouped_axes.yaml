- op: types
  args:
    lone: T[(n,)]
    nested: T[(a, (b, c))]
    batch: T[(..., d)]
    negative: T[(e, -2)]
    unsolved: T[(groups, per)]
  returns:
    found: T[(k <= 4, 2)]
  kernel: {cpu: rust}

- op: reads
  args:
    x: T[..., (groups, per)]
    groups: int
  returns:
    y: T[..., (groups, per)]
    z: T[..., (per, groups)]
  inplace: {z: x}
  formula: |
    a[i] = x[i]
    b[g, i] = x[(g, i)]
    y[i] = 0
    z[i, g] = x[g, i]
