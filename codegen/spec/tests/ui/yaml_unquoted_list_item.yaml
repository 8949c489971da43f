- op: f
  requires: [x[0] > 1]
