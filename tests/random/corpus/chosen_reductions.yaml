- op: chosen_reductions
  doc: Attributes decide which reductions a call needs. Other calls still need their terms.
  args:
    x: T[..., n]
    normalize: bool
    cap: float | None = None
  returns:
    y: T[..., n]
    z: T[..., n]
  formula: |
    e[i] = exp(sin(x[i]))
    y[i] = e[i] / (sum(e[j] for j in range(n)) if normalize else 1)
    z[i] = (x[i] - mean(x[j] for j in range(n)) if cap is None
            else x[i] - logsumexp(tanh(x[j] * cap) for j in range(n)))
