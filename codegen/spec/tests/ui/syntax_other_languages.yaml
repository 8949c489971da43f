op: f
args: {x: "T[..., n]"}
returns: {y: "T[..., n]"}
formula: |
  a = x[0] <> 0
  b = x[0] => 0
  c = x[0] ≤ 0
  d = n > 0 || n < 0
  e = if n > 0 then 1 else 0
  g = |x[0]|
  h = {n + 1} * 2
  j = 0,5 * n
  k = x[0] is nan
  l = n not in (1, 2)
  m = x.max()
  y[i] = x[i]
