- op: concat_and_roll
  doc: Joins two rows, of which the second is optional, and rotates the first.
  args:
    a: T[..., n]
    b: T[..., m] | None = None
    shift: int = 1
  returns:
    y: T[..., n + 2]
  formula: |
    y[i] = a[(i - shift) % n] if i < n else (
        0 if b is None else sum(b[j] for j in range(i - n, m)))
