- op: g
  args: &a {x: "T[...]"}
  returns: &r {y: "T[...]"}
  formula: y = --------------------------------------------------------------------------------x
- op: f
  args: *a
  returns: *r
  formula: y = g(g(g(g(g(g(g(g(g(g(g(g(g(g(g(g(g(g(g(g(g(g(g(g(g(g(g(g(g(g(g(g(x))))))))))))))))))))))))))))))))
