- op: permute
  doc: Moves the last of three axes first, and reverses the middle one.
  args:
    x: T[..., a, b, c]
  returns:
    y: T[..., c, a, b]
  formula: y[k, i, j] = x[i, b - 1 - j, k]
