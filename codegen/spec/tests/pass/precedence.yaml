- op: f
  args: {x: "T[...]", p: bool, q: bool}
  returns: {y: "T[...]"}
  formula: |
    a = -x ** 2 + (-x) ** 2 + 2 ** -x ** 2 + (x ** 2) ** 3
    b = x - (x - x) - x / (x * x) * (x / x)
    c = not p and q or not (p or q) and (p and q)
    d = (x if p else a) if (q if p else c) else (b if q else x)
    e = (x < a) == (not p)
    g = sum((x if p else a) for i in range(3) if (p if q else c))
    y = --x + \
        +x
