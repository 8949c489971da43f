- op: histogram
  args: {x: "T[..., n, d]", ids: "I[..., n]", bins: int}
  returns: {y: "T[..., bins]", total: "T[()]"}
  formula: |
    counts: int[bins]
    counts[ids[r]] += True
    mixed += 1
    half = 0.5
    mixed += half
    columns[j] += x[r, j]
    for r in range(1, n):
        if ids[r] < 0: y[0] += x[r, j]
        elif ids[r] == 0:
            for k in range(r):
                y[ids[k]] += columns[0]; y[0] += mixed
        else:
            y[b] += counts[b]
    total += sum(x[r, j] for j in range(d))

- op: loop_order
  args: {x: "T[n, m]"}
  returns: {y: "T[n, m]"}
  formula: |
    for j in range(m):
        y[i, j] += x[i, j]
