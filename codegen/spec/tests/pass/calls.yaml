- op: caller
  args:
    x: T[..., n]
    shift: float | None
    mode: Literal["square"]
  returns: {y: "T[..., n]"}
  formula: |
    a = _affine(x[0])
    b = _affine(x[0] + 1, shift=2, mode="square")
    c = _affine(x[0], shift, mode)
    d = _step(x[0] * 2)
    y[k] = _series(x[k], n)

- op: _affine
  args:
    x: T[...]
    shift: float | None = None
    mode: Literal["plain", "square"] = "plain"
  returns: {y: "T[...]"}
  formula: |
    t = x * x if mode == "square" else x
    y = t if shift is None else t + shift

- op: _step
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  grad_order: 0
  formula: y = x + 1

- op: _series
  args: {x: "T[...]", terms: int}
  returns: {y: "T[...]"}
  formula: |
    if terms > 1:
        for k in range(terms):
            y += x ** k
    y += 1
