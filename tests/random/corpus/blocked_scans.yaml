# The gradients of these keep their histories for one block of channels at a time.
- op: gated_state_space
  doc: With a starting state, a last state, and sums that no block can finish.
  args:
    u: T[..., steps, channels]
    a: T[channels, states]
    b: T[..., steps, states]
    start: T[..., channels, states]
  returns:
    y: T[..., steps, channels]
    last: T[..., channels, states]
  requires: steps > 0
  formula: |
    h[t, d, s] = (b[t, s] * u[t, d]
                  + exp(-abs(u[t, d] * a[d, s])) * (h[t - 1, d, s] if t > 0 else start[d, s]))
    y[t, d] = u[t, d] * sum(h[t, d, s] * b[t, s] for s in range(states))
    last[d, s] = h[steps - 1, d, s]

- op: channels_first_scan
  doc: With no batch, and the steps along the last axis, counted down.
  args:
    u: T[channels, steps]
    decay: T[steps, 3]
  returns:
    y: T[channels, steps]
  formula: |
    h: float[channels, steps, 3]
    h[d, t, s] = u[d, t] + (tanh(decay[t, s]) * h[d, t + 1, s] if t + 1 < steps else 0)
    y[d, t] = sum(h[d, t, s] ** 2 for s in range(3))

- op: history_summed_twice
  doc: One use of a running sum is optional, and the other lies inside a loop.
  args:
    u: T[..., steps, channels]
    a: T[channels, states]
    w: T[repeats]
    once_more: bool
  returns:
    z: T[..., states]
  grad_order: 0
  formula: |
    h[t, d, s] = u[t, d] + (tanh(a[d, s]) * h[t - 1, d, s] if t > 0 else 0)
    if once_more:
        z[s] += h[t, d, s]
    for k in range(repeats):
        for t in range(steps):
            for d in range(channels):
                z[s] += h[t, d, s]
