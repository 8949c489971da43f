- op: f
  args: {x: "T[..., n]"}
  returns: {y: "T[..., n]", total: "T[()]", count: "T[()]", grad_x: like(x)}
  formula: |
    total = x[0]
    count += 1
    grad_x[i] += x[i]
    y[i] = grad_x[i] / count
