# See test_edges.py.

- op: row_sum
  args: {x: "T[..., n]"}
  returns: {total: "T[...]"}
  formula: total = sum(x[i] for i in range(n))

- op: double
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  formula: y = 2 * x

- op: root_if_positive
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  formula: y = sqrt(x) if x > 0 else x

- op: length_or_one
  args: {x: "T[..., n]"}
  returns: {y: "T[...]"}
  formula: |
    r = sqrt(sum(x[i] ** 2 for i in range(n)))
    y = r if r > 0.5 else 1

- op: stencil
  args: {x: "T[..., n]"}
  returns: {y: "T[..., n]"}
  formula: y[l] = (x[l - 1] if l > 0 else 0) + 2 * x[l] + (4 * x[l + 1] if l < n - 1 else 0)

- op: scale_columns
  args: {x: "T[..., n]", w: "T[n]"}
  returns: {y: "T[..., n]"}
  formula: y[i] = x[i] * w[i]

- op: cube
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  grad_order: 2
  formula: y = x ** 3

- op: sine_squared
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  grad_order: 2
  formula: y = sin(x) ** 2

- op: cooled_softmax
  args: {x: "T[..., n]"}
  returns: {y: "T[..., n]"}
  formula: |
    e[i] = x[i] * 0.3
    top = max(e[i] for i in range(n))
    total = sum(exp(e[i] - top) for i in range(n))
    y[i] = exp(e[i] - top) / total

- op: three_paths
  args: {a: "T[...]", b: "T[...]", c: "T[...]"}
  returns: {y: "T[...]"}
  formula: y = logaddexp(logaddexp(a, b), c)
