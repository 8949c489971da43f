# A recurrence that reads a costly local at several of its earlier steps, and at its own.
- op: lattice_paths
  args:
    x: T[..., n, m]
  returns:
    y: T[..., n, m]
  formula: |
    gate[i, j] = sigmoid(x[i, j]) / 3
    y[i, j] = (gate[i, j]
               + (gate[i - 1, j] * y[i - 1, j] if i > 0 else 0)
               + (gate[i, j - 1] * y[i, j - 1] if j > 0 else 0)
               + (gate[i - 1, j + 1] * y[i - 1, j + 1] if i > 0 and j + 1 < m else 0))
