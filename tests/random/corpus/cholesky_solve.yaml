- op: cholesky_solve
  doc: Solves a system with a heavy diagonal, by its factor and two substitutions.
  args:
    a: T[..., n, n]
    b: T[..., n]
  returns:
    x: T[..., n]
  formula: |
    l[i, j] = (
        (tanh(a[i, j]) - sum(l[i, k] * l[j, k] for k in range(j))) / l[j, j] if j < i
        else sqrt(4 * n - sum(l[i, k] ** 2 for k in range(i))) if j == i
        else 0)
    y[i] = (b[i] - sum(l[i, k] * y[k] for k in range(i))) / l[i, i]
    x[i] = (y[i] - sum(l[k, i] * x[k] for k in range(i + 1, n))) / l[i, i]
