# The gradient reads itself at a quotient, in an order that only one of its many tests shows.
- op: folded_history
  args: {x: "T[..., m, n]"}
  returns: {y: "T[..., m, n, n]"}
  formula: |
    for i in range(m):
        y[i, j, k] = x[i, j] + (mean(
            y[i - 1 - q, i % 2, q] * tanh(x[i, k]) if 0 <= i % 2 < n and not (q < 0 or q >= n) else 1
            for q in range(i)) if i > 0 else 0)
