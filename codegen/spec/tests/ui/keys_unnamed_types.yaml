op: f
args:
  - x: T[n]
returns: T[n]
formula: y[i] = x[i]
