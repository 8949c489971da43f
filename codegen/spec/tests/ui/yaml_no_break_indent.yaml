- op: f
  args:
    x: T[n]
  doc: Copies.
