- op: gru
  doc: A gated recurrent layer, whose gates are the parts of one axis. It gives its last state on request.
  args:
    x: T[..., steps, (3, d)]
    weight: T[(3, d), d]
    start: T[..., d] | None = None
    with_last: bool = False
  returns:
    h: T[..., steps, d]
    last: T[..., d] if with_last else None
  requires: steps > 0
  formula: |
    for t in range(steps):
        before[t, j] = h[t - 1, j] if t > 0 else 0 if start is None else start[j]
        mixed[t, g, j] = mean(weight[g, j, k] * before[t, k] for k in range(d)) / 2
        keep[t, j] = sigmoid(x[t, 1, j] + mixed[t, 1, j])
        new[t, j] = tanh(x[t, 2, j] + sigmoid(x[t, 0, j] + mixed[t, 0, j]) * mixed[t, 2, j])
        h[t, j] = new[t, j] + keep[t, j] * (before[t, j] - new[t, j])
    last[j] = h[steps - 1, j]
