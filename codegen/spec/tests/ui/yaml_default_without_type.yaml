- op: f
  args:
    x: T[n]
    eps = 1e-6
  doc: Copies.
