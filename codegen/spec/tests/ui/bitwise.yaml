- op: f
  args: {x: "T[n]", ids: "I[n]"}
  returns: {y: "T[n]", z: "T[n >> 1]"}
  requires: n & 0.5 == 0
  formula: |
    a = x[0] & 15
    b = ids[0] | 0.5
    c = ~x[0]
    d = x[0] << 1
    e = ids[0] >> x[0]
    g = x[0] > 0 & x[1] > 0
    y[i] = x[i] if ids[i] & 1 else 0
