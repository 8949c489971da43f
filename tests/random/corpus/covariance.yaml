- op: covariance
  doc: The sum and the second moments of the batch's rows.
  args:
    x: T[..., d]
  returns:
    first: T[d]
    second: T[d, d]
  formula: |
    first[i] += x[i]
    second[i, j] += x[i] * x[j]
