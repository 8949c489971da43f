- op: f
  args:
    x: T[n]
    w:T[n]
  doc: Copies.
