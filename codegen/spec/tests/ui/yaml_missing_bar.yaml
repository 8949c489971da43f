- op: f
  formula:
    t = 1
    h: float[n]
