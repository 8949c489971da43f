- op: named
  args: {x: "T[n]", at: "T[m]", w: "T[n] | None = None"}
  returns: {y: "T[m]", z: "T[n]", once: "T[()]"}
  formula: |
    y[i] = sum(
        (1 - part) * x[low] + part * x[low + 1]
        for u in [at[i] * n] if u >= 0
        for k in range(2) for v in [u + k / 2] if v < n - 1
        for low in [int(v)] for part in [v - low])
    for k in range(m):
        for low in [int(at[k])]:
            z[low] += sum(v * v for j in range(n) if w is not None for v in [w[j] + low])
    once = max(v * v for v in [x[0] + 1])
