op: f
args: {<<: shared, x: "T[...]"}
returns: {y: "T[...]"}
formula: y = x
