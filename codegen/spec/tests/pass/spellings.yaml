# Axes that are equal, but written in other ways.
- op: range_unlike_its_axis
  args: {x: "T[n]"}
  returns: {y: "T[n]"}
  formula: |
    for i in range(n - 0):
        y[i] += x[i]

- op: range_of_three
  args: {x: "T[n]", a: int, b: int}
  returns: {y: "T[min(n, a, b)]"}
  formula: |
    for i in range(min(n, a, b)):
        y[i] += 1

- op: local_unlike_its_source
  args: {x: "T[n]", w: "T[m]"}
  returns: {y: "T[n]"}
  formula: |
    h: float[n + m - m]
    h[i] = x[i]
    y[i] = h[i]

- op: optional_attribute_that_cancels
  args: {x: "T[n]", k: "int | None"}
  returns:
    first: T[2 * n + 0 * k] if k is not None else None
    second: T[2 * n]
  formula: |
    first[i] = 1
    second[i] = 2

- op: parenthesis_in_a_string
  args: {x: "T[n]", side: "Literal['(', ')']"}
  returns: {y: "T[n]"}
  requires:
    - side == "("
    - n > 0
  formula: y[i] = x[i]
