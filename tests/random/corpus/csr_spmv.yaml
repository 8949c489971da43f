- op: csr_spmv
  doc: Multiplies a sparse matrix in compressed rows by a vector.
  args:
    offsets: I[rows + 1]
    columns: I[entries]
    values: T[entries]
    x: T[..., n]
  returns:
    y: T[..., rows]
  formula: y[r] = sum(values[k] * x[columns[k]] for k in range(offsets[r], offsets[r + 1]))
