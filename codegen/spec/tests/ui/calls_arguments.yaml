- op: g
  args:
    x: T[...]
    count: int = 1
    mode: Literal["a", "b"] = "a"
  returns: {y: "T[...]"}
  formula: y = x

- op: f
  args:
    x: T[...]
    kind: Literal["a", "c"]
  returns: {y: "T[...]"}
  formula: |
    a = g()
    b = g(x, 1, "a", 2)
    c = g(x, cuont=1)
    d = g(x, x=x)
    e = g(x, 0.5)
    h = g(None)
    j = g(x, mode=1)
    y = g(x, mode=kind)
