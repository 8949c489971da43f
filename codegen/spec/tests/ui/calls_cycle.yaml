- op: a
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  formula: y = b(x)

- op: b
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  formula: y = c(x)

- op: c
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  formula: y = a(x) + oops

- op: d
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  formula: y = a(x)
