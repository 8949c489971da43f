op: f
args: {x: "T[...]"}
returns: {y: "T[...]"}
formula: |
  t = x
  	y = t
