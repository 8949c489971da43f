op: f
args: {x: "T[..., n]"}
returns: {y: "T[..., n]"}
formula: y[i] = x[i]
backward: [g]
kernel: {cuda: op.cc}
skip_transform: [[x]]
