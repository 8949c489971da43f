op: generators
args: {x: "T[..., n]"}
returns: {y: "T[...]"}
formula: |
  a = sum((x[i] for i in range(n)))
  b = max((sum(x[i] for i in range(n))), a)
  y = sum((x[i] + a) * b for i in range(n))
