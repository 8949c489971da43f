- op: product
  args: {x: "T[a * b]"}
  returns: {y: "T[()]"}
  formula: y = 0

- op: not_linear
  args: {x: "T[a // 2, b * b, c - c]"}
  returns: {y: "T[()]"}
  formula: y = 0

- op: needs_another_optional
  args: {u: "T[a] | None", v: "T[a + b] | None"}
  returns: {y: "T[()]"}
  formula: y = 0
