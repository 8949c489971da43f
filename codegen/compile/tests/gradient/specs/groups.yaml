# Quotients and remainders as subscripts, which invert to short sums.

- op: upsampled
  args: {x: "T[..., c, n]", scale: int}
  returns: {y: "T[..., c, n * scale]"}
  requires: scale > 0
  formula: y[k, i] = x[k, i // scale] ** 2

- op: tiled
  args: {x: "T[..., n]", w: "T[m] | None = None"}
  returns: {y: "T[..., n]"}
  formula: |
    e[i] = exp(x[i])
    y[i] = e[(i + 1) % 2] * x[(3 - i) % 3] * (w[i % m] if w is not None and m > 0 else 1)

- op: ragged_groups
  args: {x: "T[n]", w: "T[m]", size: int}
  returns: {y: "T[n]"}
  formula: |
    e[k] = sin(w[k])
    y[i] = x[i] * (e[(i + 1) // 2] * w[i // size] * w[(n - 1 - i) // 3] if i > 0 else 1)

- op: grouped_scale
  args: {x: "T[..., groups * per]", groups: int}
  returns: {y: "T[..., groups * per]"}
  requires: groups > 0
  formula: |
    energy: float[groups]
    energy[g] = sum(x[g * per + c] ** 2 for c in range(per))
    y[c] = x[c] * rsqrt(energy[c // per] + 1)

- op: folded
  args: {x: "T[n, m]"}
  returns: {y: "T[n * m]"}
  formula: |
    e[i, j] = cos(x[i, j])
    y[k] = e[k // m, k % m] * x[k % n, k // n]
