- op: square
  args: &a {x: "T[...]"}
  returns: &r {y: "T[...]"}
  formula: y = x * x
- op: f
  args: *a
  returns: *r
  formula: y = square(square(square(square(square(square(square(square(square(square(square(square(square(square(square(square(square(x)))))))))))))))))
