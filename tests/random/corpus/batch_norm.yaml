- op: batch_norm
  doc: Normalises each column, with its own dtype for the weights.
  args:
    x: T[n, channels]
    weight: W[channels]
  returns:
    y: T[n, channels]
    mu: float[channels]
  formula: |
    mu[c] = mean(x[r, c] for r in range(n))
    rstd[c] = rsqrt(mean((x[r, c] - mu[c]) ** 2 for r in range(n)) + 0.01)
    y[r, c] = (x[r, c] - mu[c]) * rstd[c] * weight[c]
  dtypes:
    W: [float32, float64, bfloat16, float16]
