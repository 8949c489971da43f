# `across` is stored if it is read at least as often as it has elements.
- op: separable_blur
  args:
    x: T[..., h, w]
    taps: T[m]
  returns:
    y: T[..., h - m + 1, w - m + 1]
  formula: |
    across: float[h, w - m + 1]
    across[i, j] = sum(x[i, j + u] * taps[u] for u in range(m))
    y[i, j] = sum(across[i + u, j] * taps[u] for u in range(m))
