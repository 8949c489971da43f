- op: elman_rnn
  doc: A recurrent layer whose every unit reads the whole earlier state.
  args:
    x: T[..., steps, d]
    weight: T[d, d]
    start: T[..., d] | None = None
  returns:
    h: T[..., steps, d]
  formula: |
    h[t, i] = tanh(x[t, i] + mean(
        weight[i, j] * (h[t - 1, j] if t > 0 else 0 if start is None else start[j])
        for j in range(d)) / 2)
