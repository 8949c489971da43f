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
    h = x[0] * 0xbf58476d1ce4e5b9
    j = ids[0] % 0xbf58476d1ce4e5b9
    k = ids[0] * 0x1bf58476d1ce4e5b9
