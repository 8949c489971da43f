op: f
args: {x: "T[..., n]"}
returns: {y: "T[..., n]"}
formula: |
  v = x[0]
  t0 = exp2(v)
  t1 = ln(v)
  t2 = log10(v)
  t3 = maximum(v, v)
  t4 = minimum(v, v)
  t5 = clip(v, 0, 1)
  t6 = arctan(v)
  t7 = arctan2(v, v)
  t8 = sinh(v)
  t9 = asin(v)
  t10 = detach(v)
  t11 = bool(v)
  t12 = range(n)
  t13 = isfinite(v)
  t14 = float32(v)
  t15 = float("-inf")
  t16 = clamp(v, min=0)
  t17 = log(v, 2)
  t18 = round(v, 2)
  t19 = π
  y[i] = x[i]
