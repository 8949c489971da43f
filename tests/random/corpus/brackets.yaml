# Brackets on the right of an operator, with another operator after them.
- op: bracketed_floats
  args: {x: "T[...]", a: "T[...]", b: "T[...]", c: "T[...]"}
  returns: {difference: "T[...]", quotient: "T[...]", negated: "T[...]"}
  grad_order: 0
  formula: |
    difference = x - (a - b) + c
    quotient = x / (a * c) / b
    negated = -(x + c) / a
