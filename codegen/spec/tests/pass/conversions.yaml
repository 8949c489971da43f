- op: f
  args: {x: "T[...]", k: int, flag: bool}
  returns: {y: "T[...]"}
  formula: |
    a = k / 2
    b = k // 2 % 3
    c = k ** 2 + k ** -1
    d = flag + flag
    e = -flag
    g = floor(k)
    h = int(x) + int(flag)
    j = float(k) * float(k)
    l = k if flag else x
    m = min(flag, k, 2)
    o = stop_gradient(k)
    p = k ** int(-1)
    q = 0 < k <= x != 2
    r = mean(i for i in range(k)) + sum(i > 2 for i in range(1, k))
    s = 0x1f + 0b11 + 0o7 + 1_000 + .5 + 5. + 1E-3
    y = 2.0 ** k + x ** 2
