# Filters, scans and alignments along time.

- op: causal_conv1d
  doc: Filters each channel over its own past.
  args:
    x: T[..., channels, steps]
    weight: T[channels, width]
    bias: T[channels]
  returns:
    y: T[..., channels, steps]
  formula: |
    y[c, t] = bias[c] + sum(weight[c, k] * x[c, t + k - width + 1]
                            for k in range(width) if t + k >= width - 1)

- op: avg_pool1d
  doc: Averages windows along the last axis.
  args:
    x: T[..., n]
    size: int
    stride: int = 1
  returns:
    y: T[..., (n - size) // stride + 1]
  requires: [stride > 0, 0 < size <= n]
  formula: y[i] = mean(x[i * stride + k] for k in range(size))

- op: lfilter
  doc: Filters each row by the transfer function with numerator b and denominator a, as SciPy's does.
  args:
    b: T[taps]
    a: T[order + 1]
    x: T[..., n]
  returns:
    y: T[..., n]
  formula: |
    y[t] = (sum(b[k] * x[t - k] for k in range(min(taps, t + 1)))
            - sum(a[k] * y[t - k] for k in range(1, min(order, t) + 1))) / a[0]

- op: linear_scan
  doc: The gated running sum h[t] = a[t] * h[t - 1] + b[t], for each channel.
  args:
    a: T[..., steps, channels]
    b: T[..., steps, channels]
  returns:
    h: T[..., steps, channels]
  formula: h[t, c] = b[t, c] + (a[t, c] * h[t - 1, c] if t > 0 else 0)

- op: selective_scan
  doc: Mamba's state-space recurrence.
  args:
    u: T[..., steps, channels]
    delta: T[..., steps, channels]
    a: T[channels, states]
    b: T[..., steps, states]
    c: T[..., steps, states]
  returns:
    y: T[..., steps, channels]
  formula: |
    h[t, d, s] = (delta[t, d] * b[t, s] * u[t, d]
                  + (exp(delta[t, d] * a[d, s]) * h[t - 1, d, s] if t > 0 else 0))
    y[t, d] = sum(h[t, d, s] * c[t, s] for s in range(states))

- op: lstm
  doc: |
    An LSTM layer's hidden and cell states at each step.

    `x` is the input times its weights, plus both biases. The gates are in PyTorch's order: input, forget, cell, output.
  args:
    x: T[..., steps, (4, hidden)]
    weight_hh: T[(4, hidden), hidden]
    h0: T[..., hidden]
    c0: T[..., hidden]
  returns:
    h: T[..., steps, hidden]
    c: T[..., steps, hidden]
  formula: |
    for t in range(steps):
        z[t, g, j] = x[t, g, j] + sum(
            weight_hh[g, j, k] * (h[t - 1, k] if t > 0 else h0[k]) for k in range(hidden))
        c[t, j] = (sigmoid(z[t, 1, j]) * (c[t - 1, j] if t > 0 else c0[j])
                   + sigmoid(z[t, 0, j]) * tanh(z[t, 2, j]))
        h[t, j] = sigmoid(z[t, 3, j]) * tanh(c[t, j])

- op: dtw
  doc: The cost of the cheapest monotone path through a cost matrix.
  args:
    cost: T[..., n, m]
  returns:
    total: T[...]
  requires: [n > 0, m > 0]
  formula: |
    best[i, j] = cost[i, j] + (0 if i == 0 and j == 0 else min(
        best[i - 1, j] if i > 0 else inf,
        best[i, j - 1] if j > 0 else inf,
        best[i - 1, j - 1] if i > 0 and j > 0 else inf))
    total = best[n - 1, m - 1]

- op: soft_dtw
  doc: |
    `dtw` with a soft minimum: -gamma times the log of the sum, over all paths, of exp(-cost / gamma).

    Its gradient is the expected alignment. An infinite cost rules a cell out.
  args:
    cost: T[..., n, m]
    gamma: float = 1.0
  returns:
    total: T[...]
  requires: [n > 0, m > 0, gamma > 0]
  formula: |
    score[i, j] = -cost[i, j] / gamma + (0 if i == 0 and j == 0 else logaddexp(
        logaddexp(score[i - 1, j] if i > 0 else -inf, score[i - 1, j - 1] if i > 0 and j > 0 else -inf),
        score[i, j - 1] if j > 0 else -inf))
    total = -gamma * score[n - 1, m - 1]
