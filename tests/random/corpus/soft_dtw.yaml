- op: soft_dtw
  doc: A smooth cost of aligning two series.
  args:
    a: T[..., n]
    b: T[..., m]
    gamma: float = 1.0
  returns:
    total: T[...]
  requires: [n > 0, m > 0, gamma > 0]
  formula: |
    best[i, j] = (a[i] - b[j]) ** 2 + (0 if i == 0 and j == 0 else -gamma * logaddexp(
        logaddexp(-best[i - 1, j] / gamma if i > 0 else -inf,
                  -best[i, j - 1] / gamma if j > 0 else -inf),
        -best[i - 1, j - 1] / gamma if i > 0 and j > 0 else -inf))
    total = best[n - 1, m - 1]
