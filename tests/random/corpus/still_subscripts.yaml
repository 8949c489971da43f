# Subscripts that depend on a loop, through a local's check, but do not change along it.
- op: fixed_row
  args: {x: "T[2, n]", z: "T[m]"}
  returns: {y: "T[n]"}
  formula: |
    k: int[m]
    k[j] = 1
    y[i] = x[k[i], i]

- op: cancelled_row
  args: {x: "T[n, n]", w: "T[n, n]", z: "T[m]"}
  returns: {y: "T[n]"}
  formula: |
    k: int[m]
    k[j] = j
    y[i] = sum(x[k[j] - j, j] * w[i, j] for j in range(n))
