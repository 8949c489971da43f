- op: σ
  args: {x: "T[..., n]", max: float, μ: float}
  returns: {fn: "T[..., n]"}
  formula: |
    mean = mean(ｘ[i] for i in range(n))
    fn[i] = max(x[i], max) * µ + mean + pi

- op: hidden_constants
  args: {inf: "T[...]", nan: float}
  returns: {type: "T[...]"}
  formula: |
    pi = 3
    type = inf + nan + pi + 1e999 + 3.141592653589793

- op: softplus
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  formula: y = softplus(2 * x) / 2

- op: uses_own_softplus
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  formula: y = softplus(x)

- op: sum
  args: {x: "T[..., n]"}
  returns: {y: "T[...]"}
  formula: y = sum(x[i] for i in range(n))
