op: f
args: {x: "T[..., n]"}
returns: {y: "T[..., n]"}
formula: |
  """Copies."""
  import math
  def g(v): return v
  assert n > 0
  while n > 0: t += 1
  for k in range(n):
      if k > 2: break
  y[i] = x[i]
