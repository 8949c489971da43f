op: f
args: {x: "T[...]", causal: bool}
returns: {y: "T[...]"}
requires: !causal
formula: y = x
