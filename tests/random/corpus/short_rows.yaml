# Ops with a second kernel for short rows, which the driver packs in and out.
- op: centred_in_place
  args: {x: "T[..., n]", shift: "T[..., n]", weight: "T[n]"}
  returns: {y: "T[..., n]", mu: "T[...]"}
  inplace: {y: x}
  formula: |
    mu = sum(x[i] for i in range(n)) / (n + 1)
    y[i] = (x[i] - mu) * weight[i] + shift[i]

- op: reversed_in_place
  args: {x: "T[..., n]", ids: "I[..., n]"}
  returns: {y: "T[..., n]", counts: "int64[..., n]"}
  inplace: {y: x}
  grad_order: 0
  formula: |
    y[i] = x[n - 1 - i] / sum(x[j] ** 2 + 1 for j in range(n))
    counts[i] = ids[i] + i

- op: scaled_in_place
  args: {x: "T[...]", scale: "T[...]"}
  returns: {y: "T[...]"}
  inplace: {y: x}
  formula: y = x * scale + batch_index
