# See test_gradient_rules.py.

- op: chained
  args: {g: "float32[...]", s: "float32[...]"}
  returns: {y: "float32[...]"}
  formula: y = chain(g, s)

- op: steep
  args: {x: "float32[...]"}
  returns: {y: "float32[...]"}
  formula: y = sqrt(x) + 1 / x

- op: extremes
  args: {a: "float32[...]", b: "float32[...]", c: "float32[...]"}
  returns: {most: "float32[...]", least: "float32[...]"}
  formula: |
    most = max(a, b, c)
    least = min(a, b, c)

- op: row_extremes
  args: {x: "T[..., n]", scale: float, shift: float}
  dtypes: {T: [float32, bfloat16]}
  returns: {most: "T[...]", least: "T[...]"}
  formula: |
    most = max(x[i] * scale + shift for i in range(n))
    least = min(x[i] * scale + shift for i in range(n))

- op: log_totals
  args: {x: "float32[..., n]"}
  returns: {row: "float32[...]", pair: "float32[...]"}
  formula: |
    row = logsumexp(x[i] for i in range(n))
    pair = logaddexp(x[0], x[1])

- op: row_product
  args: {x: "float32[..., n]"}
  returns: {y: "float32[...]"}
  formula: y = prod(x[i] for i in range(n))

- op: corners
  args: {x: "float32[...]", power: float}
  returns: {size: "float32[...]", one: "float32[...]", raised: "float32[...]", steps: "float32[...]"}
  formula: |
    size = abs(x)
    one = x ** 0
    raised = x ** power
    steps = x + sign(x) + floor(x) + ceil(x) + round(x) + int(x) + stop_gradient(x) + frozen(x)

- op: frozen
  args: {x: "float32[...]"}
  returns: {y: "float32[...]"}
  grad_order: 0
  formula: y = 3 * x

- op: clamped
  args: {x: "float32[...]", low: "float32[...]", high: "float32[...]"}
  returns: {y: "float32[...]"}
  formula: y = clamp(x, low, high)

- op: lookup
  args: {table: "float32[n]", ids: "I[m]", unused: "float32[k]", scale: float}
  returns: {y: "float32[m]", position: "int64[()]"}
  formula: |
    y[r] = scale * sqrt(table[ids[r]]) if 0 <= ids[r] < n else 0
    position = argmax(table[i] for i in range(n))

- op: rounded
  args: {x: "float32[...]", w: "float32[...]", gain: float}
  returns: {y: "float32[...]"}
  formula: y = round(x * w)
  backward: _rounded_backward

# No true derivative looks like this, and its arguments are in an order of their own.
- op: _rounded_backward
  args: {gain: float, grad_y: "float32[...]", y: "float32[...]", w: "float32[...]", x: "float32[...]"}
  returns: {grad_w: like(w), grad_x: like(x)}
  formula: |
    grad_x += grad_y * gain
    grad_w += grad_y * y

- op: smooth_scan
  args: {x: "float64[..., n]", w: "float64[n]"}
  returns: {y: "float64[..., n]"}
  grad_order: 2
  formula: |
    rstd = rsqrt(mean(x[i] ** 2 for i in range(n)) + 1)
    y[t] = tanh(x[t] * rstd + (w[t] * y[t - 1] if t > 0 else 0))
