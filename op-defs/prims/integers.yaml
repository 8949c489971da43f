# The elementwise nodes on integers and bools. A result is int64, since a narrower one would
# saturate. The graph then casts it, which wraps as NumPy does.

- op: int_negative
  args: {x: "int64[...]"}
  returns: {y: "int64[...]"}
  grad_order: 0
  formula: y = -x

- op: int_absolute
  args: {x: "int64[...]"}
  returns: {y: "int64[...]"}
  grad_order: 0
  formula: y = abs(x)

- op: int_sign
  args: {x: "int64[...]"}
  returns: {y: "int64[...]"}
  grad_order: 0
  formula: y = clamp(x, -1, 1)

- op: int_add
  args: {a: "int64[...]", b: "int64[...]"}
  returns: {y: "int64[...]"}
  grad_order: 0
  formula: y = a + b

- op: int_subtract
  args: {a: "int64[...]", b: "int64[...]"}
  returns: {y: "int64[...]"}
  grad_order: 0
  formula: y = a - b

- op: int_multiply
  args: {a: "int64[...]", b: "int64[...]"}
  returns: {y: "int64[...]"}
  grad_order: 0
  formula: y = a * b

- op: int_floor_divide
  args: {a: "int64[...]", b: "int64[...]"}
  returns: {y: "int64[...]"}
  grad_order: 0
  formula: y = a // b if b != 0 else 0

- op: int_remainder
  args: {a: "int64[...]", b: "int64[...]"}
  returns: {y: "int64[...]"}
  grad_order: 0
  formula: y = a % b if b != 0 else 0

- op: int_power
  args: {a: "int64[...]", b: "int64[...]"}
  returns: {y: "int64[...]"}
  grad_order: 0
  formula: y = a ** b

- op: int_minimum
  args: {a: "int64[...]", b: "int64[...]"}
  returns: {y: "int64[...]"}
  grad_order: 0
  formula: y = min(a, b)

- op: int_maximum
  args: {a: "int64[...]", b: "int64[...]"}
  returns: {y: "int64[...]"}
  grad_order: 0
  formula: y = max(a, b)

- op: int_less
  args: {a: "int64[...]", b: "int64[...]"}
  returns: {y: "bool[...]"}
  grad_order: 0
  formula: y = a < b

- op: int_less_equal
  args: {a: "int64[...]", b: "int64[...]"}
  returns: {y: "bool[...]"}
  grad_order: 0
  formula: y = a <= b

- op: int_equal
  args: {a: "int64[...]", b: "int64[...]"}
  returns: {y: "bool[...]"}
  grad_order: 0
  formula: y = a == b

- op: int_not_equal
  args: {a: "int64[...]", b: "int64[...]"}
  returns: {y: "bool[...]"}
  grad_order: 0
  formula: y = a != b

- op: int_where
  args: {c: "bool[...]", a: "int64[...]", b: "int64[...]"}
  returns: {y: "int64[...]"}
  grad_order: 0
  formula: y = a if c else b

- op: logical_and
  args: {a: "bool[...]", b: "bool[...]"}
  returns: {y: "bool[...]"}
  grad_order: 0
  formula: y = a and b

- op: logical_or
  args: {a: "bool[...]", b: "bool[...]"}
  returns: {y: "bool[...]"}
  grad_order: 0
  formula: y = a or b

- op: logical_xor
  args: {a: "bool[...]", b: "bool[...]"}
  returns: {y: "bool[...]"}
  grad_order: 0
  formula: y = a != b

- op: logical_not
  args: {x: "bool[...]"}
  returns: {y: "bool[...]"}
  grad_order: 0
  formula: y = not x
