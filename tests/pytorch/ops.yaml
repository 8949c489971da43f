# Signatures and gradients of each kind that PyTorch's operators must carry. The maths is easy.

- op: mix
  args: {a: "T[..., n]", b: "T[...]", w: "T[n]"}
  returns: {y: "T[..., n]"}
  formula: y[i] = sin(a[i] * b) * w[i] + a[n - 1 - i] * w[i] ** 2
  grad_order: 2

- op: moments
  args: {x: "T[..., n]", scale: "T[...]"}
  returns: {y: "T[..., n]", total: "T[n]", shares: like(scale), positive: "bool[...]"}
  formula: |
    y[i] = x[i] * scale
    total[i] += x[i] ** 2
    shares += sum(x[i] * scale ** 2 for i in range(n))
    positive = scale > 0

- op: options
  args:
    x: T[..., n]
    gain: T[n] | None = None
    bias: T[...] | None = None
    limit: float = inf
    floor: float | None = None
    shift: int = -3
    negate: bool = False
    mode: Literal["plain", 'é"'] = 'é"'
  returns: {y: "T[..., n]"}
  formula: |
    a[i] = (x[i] if gain is None else x[i] * gain[i]) + (0 if bias is None else bias)
    b[i] = min(a[i] if floor is None else max(a[i], floor), limit) + shift
    y[i] = (-b[i] if negate else b[i]) * (1 if mode == "plain" else 2)

# Its gradient reads a result, and needs both incoming gradients.
- op: growth
  args: {x: "T[...]", rate: "T[...]"}
  returns: {double: "T[...]", y: "T[...]"}
  formula: |
    double = 2 * x
    y = exp(rate * x)
  backward: _growth_backward
  grad_order: 2

- op: _growth_backward
  args: {grad_y: "T[...]", y: "T[...]", grad_double: "T[...]", rate: "T[...]", x: "T[...]"}
  returns: {grad_rate: like(rate), grad_x: like(x)}
  formula: |
    grad_x += 2 * grad_double + rate * y * grad_y
    grad_rate += x * y * grad_y

- op: update
  args: {step: "T[...]", state: "T[...]"}
  returns: {old: "T[...]", new: "T[...]"}
  inplace: {new: state}
  formula: |
    old = state
    new = state * state + step
  grad_order: 2

- op: größe
  args: {σ: "float32[...]", self: "float32[...]", weak: float, NoneType: int = 1}
  returns: {résultat: "float32[...]", _count: "int8[...]"}
  inplace: {résultat: self}
  formula: |
    résultat = σ * weak + self
    _count = NoneType

- op: noisy
  args: {x: "float32[...]"}
  returns: {y: "float32[...]"}
  formula: y = 2 * x
  unified: false
