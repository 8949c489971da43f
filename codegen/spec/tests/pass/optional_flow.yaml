- op: f
  args: {x: "T[..., n]", bias: "T[m] | None", other: "T[2 * m] | None", top: float | None}
  returns: {y: "T[..., n]", grad_bias: like(bias)}
  formula: |
    a = bias is not None and bias[0] > 0
    b = bias is None or top is None or bias[m - 1] > top
    c = 0 if not (bias is not None and top is not None) else bias[0] * top
    d = sum(bias[j] for i in range(n) if bias is not None for j in range(m))
    if bias is None:
        e += 1
    else:
        e += bias[j]
    y[i] = x[i] + (m if other is not None else 0)
    grad_bias[j] += x[0]
