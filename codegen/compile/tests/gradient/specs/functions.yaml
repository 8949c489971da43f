# Every operator and function. The test raises each op's grad_order to 2.

- op: arithmetic
  args: {a: "T[...]", b: "T[...]", c: float}
  returns: {y: "T[...]"}
  formula: y = -(a - b) * a / (b * b + c * c + 1) + a / 3 - 2 / (a * a + 1) + a % (b * b + 1) + a // 0.75 * b

- op: powers
  args: {a: "T[...]", b: "T[...]", k: int}
  returns: {y: "T[...]"}
  formula: |
    p = a * a + 0.5
    y = p ** b + 2.0 ** a + a ** 0 + a ** 1 + a ** 2 * b ** 3 + p ** -1.5 + b ** k + sqrt(p) * rsqrt(p + b * b)

- op: exponentials
  args: {a: "T[...]", b: "T[...]"}
  returns: {y: "T[...]"}
  formula: |
    y = (exp(a) * expm1(b) + log(a * a + 1) * log2(b * b + 1) + log1p(a * a) * sigmoid(a * b)
         + softplus(a - b) + logaddexp(a * 2, b))

- op: trigonometry
  args: {a: "T[...]", b: "T[...]"}
  returns: {y: "T[...]"}
  formula: y = sin(a) * cos(b) + tan(a / 2) + tanh(a * b) + atan(b) + atan2(a, b + 0.25) + erf(a) * erfc(b)

- op: kinks
  args: {a: "T[...]", b: "T[...]", c: "T[...]"}
  returns: {y: "T[...]"}
  formula: y = abs(a) * b + min(a, b) * max(b * c, 0) + max(a, b, c) ** 2 + min(a * b, c, 1, a) + clamp(a, b, c) ** 2

- op: flat
  args: {a: "T[...]", b: "T[...]"}
  returns: {y: "T[...]"}
  formula: y = sign(a) * b + floor(a) * ceil(b) * a + round(a) + int(b) * a + stop_gradient(a * b) * a + chain(a, b)

- op: branches
  args: {a: "T[...]", b: "T[...]", mode: 'Literal["root", "log"]', flip: bool}
  returns: {y: "T[...]"}
  formula: |
    root = sqrt(a)
    logged = log(a)
    picked = root if mode == "root" else logged
    y = (picked if a > 0 and b != 0 else a * b) * (-b if flip or a > b else b)

- op: _cube
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  formula: |
    square = x * x
    y = square * x

- op: inlined
  args: {x: "T[..., n]", at: "I[m]"}
  returns: {y: "T[..., m]"}
  formula: y[i] = _cube(sin(_cube(x[at[i]]))) if 0 <= at[i] < n else sum(_cube(x[k] + i) for k in range(n))

- op: clashing_names
  args: {x: "T[i]", grad_y: "T[i]", grad_x: "T[i]", j: int}
  returns: {y: "T[i]"}
  formula: |
    d_y[k] = x[k] * grad_y[k]
    part = sum(d_y[k] * grad_x[k] for k in range(i))
    d_part = part * j
    y[k] = d_y[k] * part * d_part

- op: hidden_constants
  args: {inf: "T[...]", nan: "T[...]"}
  returns: {y: "T[...]"}
  formula: y = logaddexp(inf, nan) * max(inf, nan)

- op: unused
  args: {x: "T[..., n]", w: "T[n, 2]", extra: "T[m] | None = None"}
  returns: {y: "T[...]", count: "int64[...]", constant: "T[...]"}
  formula: |
    y = sum(x[i] for i in range(n))
    count = sum(x[i] > 0 for i in range(n))
    constant = 1.5

- op: optionals
  args:
    x: T[..., n]
    scale: float | None = None
    weight: T[..., n] | None = None
    table: T[m] | None = None
  returns: {y: "T[..., n]", total: "T[...]"}
  formula: |
    scaled[i] = x[i] if scale is None or weight is None else x[i] * scale * tanh(weight[i] * x[i])
    total = 0 if table is None else logsumexp(table[k] * k for k in range(m))
    y[i] = scaled[i] * total + (scaled[i] / sum(exp(weight[k]) for k in range(n)) if weight is not None else 1)
