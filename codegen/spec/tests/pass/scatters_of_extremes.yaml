- op: extremes
  args: {x: "T[n, d]", ids: "I[n]", m: int}
  returns: {top: "T[m, d]", first: "int32[m]", best: "T[()]"}
  formula: |
    top[ids[r], j] = max(top[ids[r], j], x[r, j], -x[r, j])
    for r in range(n):
        if x[r, 0] > 0:
            first[ids[r] % m] = min(r, first[(ids[r] % m)])
    best = max(best, x[r, j])

- op: _largest_multiple
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  formula: |
    for k in range(3):
        y = max(y, sin(k * x))

- op: calls_it
  args: {x: "T[n]"}
  returns: {y: "T[n]"}
  formula: y[i] = _largest_multiple(x[i])
