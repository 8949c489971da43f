- op: f
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  formula: |
    a = rows(x)
    b = pair(x)
    c = total(x)
    d = guarded(x, 1)
    e = custom(x)
    g = native(x)
    y = tanh(x)

- op: rows
  args: {x: "T[..., n]"}
  returns: {y: "T[..., n]"}
  formula: y[i] = x[i]

- op: tanh
  args: {x: "T[..., n]"}
  returns: {y: "T[..., n]"}
  formula: y[i] = x[i]

- op: pair
  args: {x: "T[...]"}
  returns: {a: "T[...]", b: "T[...]"}
  formula: a = x; b = x

- op: total
  args: {x: "T[...]"}
  returns: {grad_x: like(x)}
  formula: grad_x += x

- op: guarded
  args: {x: "T[...]", k: int}
  returns: {y: "T[...]"}
  requires: k > 0
  formula: y = x

- op: custom
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  backward: total
  formula: y = x

- op: native
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  kernel: {cpu: rust}
