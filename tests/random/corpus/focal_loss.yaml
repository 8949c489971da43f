- op: focal_loss
  doc: The focal loss, summed over the batch, and the count of rows that took part.
  args:
    logits: T[..., classes]
    target: I[...]
    gamma: float = 2.0
  returns:
    loss: T[()]
    rows: int64[()]
  formula: |
    log_p = logits[target] - logsumexp(logits[c] for c in range(classes))
    if target >= 0:
        loss += -(1.5 - exp(log_p)) ** gamma * log_p
        rows += 1
