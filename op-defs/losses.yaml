# Each gives one value for each row, which the caller may add up or average.

- op: cross_entropy
  doc: |
    The negative log probability of each row's target class, or 0 where that is `ignore_index`.

    `label_smoothing` moves that share of the target's weight evenly to all classes, as in PyTorch.
    With a `softcap`, each logit first becomes `softcap * tanh(logit / softcap)`, as in Gemma 2.
  args:
    logits: T[..., v]
    target: I[...]
    ignore_index: int = -100
    label_smoothing: float = 0.0
    softcap: float | None = None
  returns:
    loss: T[...]
  requires: [0 <= label_smoothing <= 1, softcap is None or softcap > 0]
  formula: |
    z[i] = logits[i] if softcap is None else softcap * tanh(logits[i] / softcap)
    total = (logsumexp(logits[i] for i in range(v)) if softcap is None
             else logsumexp(softcap * tanh(logits[i] / softcap) for i in range(v)))
    picked = logits[target] if softcap is None else softcap * tanh(logits[target] / softcap)
    spread = label_smoothing * mean(z[i] for i in range(v)) if label_smoothing > 0 else 0
    loss = 0 if target == ignore_index else total - (1 - label_smoothing) * picked - spread

- op: kl_div
  doc: |
    The Kullback-Leibler divergence KL(target || input) of each row: PyTorch's `kl_div`, summed over the classes.

    `input` holds log probabilities. `target` holds probabilities, or their logs if `log_target`.
    A class to which the target gives no probability adds nothing, and gets no gradient.
  args:
    input: T[..., v]
    target: T[..., v]
    log_target: bool = False
  returns:
    loss: T[...]
  formula: |
    p[i] = exp(target[i]) if log_target else target[i]
    log_p[i] = target[i] if log_target else log(target[i])
    loss = sum(0 if p[i] == 0 else p[i] * (log_p[i] - input[i]) for i in range(v))

- op: js_div
  doc: |
    The Jensen-Shannon divergence of each pair of rows of log probabilities.

    It is `beta * KL(target || m) + (1 - beta) * KL(input || m)`, where the mixture `m` takes the share
    `beta` from the target.
  args:
    input: T[..., v]
    target: T[..., v]
    beta: float = 0.5
  returns:
    loss: T[...]
  requires: 0 < beta < 1
  formula: |
    p[i] = beta * exp(target[i])
    q[i] = (1 - beta) * exp(input[i])
    log_m[i] = log(p[i] + q[i])
    # The slopes through the two log ratios cancel.
    loss = sum((0 if p[i] == 0 else p[i] * stop_gradient(target[i] - log_m[i]))
               + (0 if q[i] == 0 else q[i] * stop_gradient(input[i] - log_m[i])) for i in range(v))
