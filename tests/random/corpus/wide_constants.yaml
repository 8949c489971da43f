# What depends only on attributes, sizes and literals is float64, even where a part of it is stored.
- op: counted_share
  doc: The count is stored by a stage of its own, and its reciprocal is still float64.
  args: {x: "T[..., n]"}
  returns: {y: "T[..., n]"}
  grad_order: 0
  formula: |
    y[i] = x[i] * (1 / sum(k % 3 == 0 for k in range(n)))

- op: looked_up_constant
  doc: A local whose elements are one constant, read where data says, through a local that is stored.
  args: {x: "T[..., n]", ids: "I[..., n]", alpha: float = 0.75}
  returns: {y: "T[..., n]"}
  grad_order: 0
  formula: |
    same: float[n]
    same[i] = 2 * alpha
    picked[i] = same[argmax(x[k] * x[i] for k in range(n))] ** 0.5
    y[i] = x[i] * picked[ids[i]]
