# Small ops for the tests of calls. Each has a signature or a gradient of some kind; the maths is easy.

- op: product
  args: {a: "T[...]", b: "T[...]"}
  returns: {y: "T[...]"}
  formula: y = a * b
  grad_order: 2

- op: affine
  args:
    x: T[..., n]
    bias: T[n] | None = None
    scale: float = 1.0
    shift: int = 0
    negate: bool = False
    mode: Literal["plain", "squared"] = "plain"
  returns:
    y: T[..., n]
  formula: |
    base[i] = x[i] * x[i] if mode == "squared" else x[i]
    y[i] = (-scale if negate else scale) * base[i] + shift + (0 if bias is None else bias[i])

- op: pick
  args: {x: "T[..., n]", at: "I[...]"}
  returns: {y: "T[...]"}
  formula: y = x[at]

- op: quotient
  args: {a: "I[...]", b: "I[...]"}
  returns: {y: "I[...]"}
  formula: y = a // b

- op: filled
  args: {x: "T[()]", count: int}
  returns: {y: "T[count]"}
  formula: y[i] = x
  grad_order: 0

- op: powers
  args: {x: "T[...]"}
  returns: {square: "T[...]", cube: "T[...]", positive: "bool[...]"}
  formula: |
    square = x * x
    cube = x * x * x
    positive = x > 0
  grad_order: 2

# Its gradient reads a result, takes its arguments in another order, and needs both incoming gradients.
- op: growth
  args: {x: "T[...]"}
  returns: {double: "T[...]", y: "T[...]"}
  formula: |
    double = 2 * x
    y = exp(x)
  backward: _growth_backward
  grad_order: 2

- op: _growth_backward
  args: {grad_y: "T[...]", y: "T[...]", grad_double: "T[...]", x: "T[...]"}
  returns: {grad_x: like(x)}
  formula: grad_x += 2 * grad_double + y * grad_y
