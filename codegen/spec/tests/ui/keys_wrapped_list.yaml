ops:
  - op: f
