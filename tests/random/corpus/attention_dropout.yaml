- op: attention_dropout
  doc: A softmax with Gumbel noise, which then drops some of its weights.
  args:
    logits: T[..., n]
    seed: int64[()]
    p: float = 0.25
  returns:
    y: T[..., n]
  grad_order: 2
  formula: |
    z[i] = logits[i] - log(-log(uniform(seed + 1, batch_index * n + i) + 1e-9))
    total = logsumexp(z[i] for i in range(n))
    y[i] = exp(z[i] - total) if uniform(seed, batch_index * n + i) >= p else 0
