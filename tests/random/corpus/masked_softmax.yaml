- op: masked_softmax
  doc: A softmax over the first `length` places of each row.
  args:
    x: T[..., n]
    length: I[...]
  returns:
    y: T[..., n]
  formula: |
    total = logsumexp(x[i] for i in range(min(length, n)))
    y[i] = exp(x[i] - total) if i < length else 0
