- op: ctc_loss
  doc: Connectionist temporal classification, with class 0 as the blank.
  args:
    log_probs: T[..., steps, classes]
    labels: I[..., n]
  returns:
    loss: T[...]
  requires: steps > 0
  formula: |
    symbol: int[2 * n + 1]
    symbol[s] = labels[s // 2] if s % 2 == 1 else 0
    alpha[t, s] = log_probs[t, symbol[s]] + ((0 if s < 2 else -inf) if t == 0 else logaddexp(
        logaddexp(alpha[t - 1, s], alpha[t - 1, s - 1] if s > 0 else -inf),
        alpha[t - 1, s - 2] if s > 1 and symbol[s] != symbol[s - 2] else -inf))
    loss = -logaddexp(alpha[steps - 1, 2 * n], alpha[steps - 1, 2 * n - 1] if n > 0 else -inf)
