# See test_numbers.py.

- op: add_and_take_away
  args: {x: "T[...]", small: "U[...]"}
  dtypes: {U: [float32, float64, bfloat16, float16]}
  returns: {total: "T[...]", left: "float[...]", twice: "T[...]"}
  grad_order: 0
  formula: |
    total = x + small
    left = total - x
    twice = _plus(x, small) + small

- op: _plus
  args: {a: "T[...]", b: "T[...]"}
  returns: {c: "T[...]"}
  formula: c = a + b

- op: constant_part
  args: {x: "float32[..., n]", big: float}
  returns: {y: "float32[..., n]"}
  grad_order: 0
  formula: y[i] = x[i] * (big + n + 0.5 - big)

- op: integer_arithmetic
  args: {a: "I[...]", b: "I[...]"}
  returns:
    total: int64[...]
    product: int64[...]
    negated: int64[...]
    ratio: float64[...]
    inverse: float64[...]
    truths: int64[...]
  formula: |
    total = a + b
    product = a * b
    negated = -a
    ratio = a / b
    inverse = a ** -1
    truths = (a > 0) + (b > 0) + True

- op: integer_division
  args: {a: "I[...]", b: "I[...]"}
  returns: {quotient: "int64[...]", remainder: "int64[...]"}
  formula: |
    quotient = a // b
    remainder = a % b

- op: integer_power
  args: {a: "I[...]", b: "I[...]"}
  returns: {y: "int64[...]"}
  formula: y = a ** b

- op: roundings
  args: {x: "T[...]"}
  returns: {down: "T[...]", up: "T[...]", nearest: "T[...]", whole: "int64[...]"}
  grad_order: 0
  formula: |
    down = floor(x)
    up = ceil(x)
    nearest = round(x)
    whole = int(x)

- op: narrowed
  args: {x: "int64[...]"}
  returns: {i8: "int8[...]", u8: "uint8[...]", i16: "int16[...]", i32: "int32[...]"}
  formula: |
    i8 = x
    u8 = x
    i16 = x
    i32 = x

- op: float_arithmetic
  args: {a: "T[...]", b: "T[...]"}
  returns:
    ratio: T[...]
    quotient: T[...]
    remainder: T[...]
    least: T[...]
    most: T[...]
    below: bool[...]
    differs: bool[...]
    clamped: T[...]
    floored: T[...]
    capped: T[...]
  grad_order: 0
  formula: |
    ratio = a / b
    quotient = a // b
    remainder = a % b
    least = min(a, b)
    most = max(a, b)
    below = a < b
    differs = a != b
    clamped = clamp(a, -1, 1)
    floored = clamp(0, a, inf)
    capped = clamp(0, -inf, a)

- op: product_minus
  args: {a: "T[...]", b: "T[...]", c: "T[...]"}
  returns: {y: "T[...]"}
  grad_order: 0
  formula: |
    product = a * b
    y = product - c

- op: divide_row
  args: {x: "T[..., n]", d: "T[...]"}
  returns: {ratio: "T[..., n]", down: "T[..., n]", whole: "int64[..., n]", one: "bool[..., n]"}
  grad_order: 0
  formula: |
    ratio[i] = x[i] / d
    share[i] = x[i] / d
    down[i] = floor(share[i])
    whole[i] = int(x[i] / d)
    one[i] = x[i] / d == 1

- op: running_sum
  args: {x: "T[n]"}
  returns: {y: "T[n]"}
  dtypes: {T: [float32, bfloat16]}
  grad_order: 0
  formula: y[t] = x[t] + (y[t - 1] if t > 0 else 0)

- op: row_total
  args: {x: "float32[..., n]"}
  returns: {total: "float32[...]"}
  grad_order: 0
  formula: total = sum(x[i] for i in range(n))

- op: column_totals
  args: {x: "float32[n, d]"}
  returns: {total: "float32[d]"}
  grad_order: 0
  formula: total[j] = sum(x[i, j] for i in range(n))

- op: batch_total
  args: {x: "float32[..., d]"}
  returns: {total: "float32[d]"}
  grad_order: 0
  formula: total[j] += x[j]

- op: scalar_scatter
  args: {x: "float32[n]"}
  returns: {total: "float32[()]"}
  grad_order: 0
  formula: total += x[i]

- op: static_scatter
  args: {x: "float32[n]"}
  returns: {total: "float32[2]"}
  grad_order: 0
  formula: total[i % 2] += x[i]
