op: f
args: {x: "T[..., d]", m: "T[rows, d + 1]", each: "T[...]"}
returns: {y: "T[..., d]"}
formula: |
  a = sum(m)
  b = mean(each)
  y[i] = x[i] - max(x)
