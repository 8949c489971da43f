# In each, one step of a loop clears a sum, adds to it, and reads it.
- op: steps_innermost
  args: {u: "T[..., channels, steps]", a: "T[states]"}
  returns: {z: "T[..., channels]"}
  grad_order: 0
  formula: |
    h[d, s, t] = u[d, t] + (tanh(a[s]) * h[d, s, t - 1] if t > 0 else 0)
    z[d] += h[d, s, t]

- op: history_of_counts
  doc: The sum reads the integers as floats, in the step that stores them.
  args: {u: "T[..., steps, channels]", a: "T[states]"}
  returns: {z: "T[..., channels]"}
  grad_order: 0
  formula: |
    count[t, d, s] = int(u[t, d] > a[s]) + (count[t - 1, d, s] if t > 0 else 0)
    z[d] += count[t, d, s] * u[t, d]

- op: shrinking_axis
  doc: No size makes its axis longer, so the update is not inverted.
  args: {x: "T[..., n]"}
  returns: {y: "T[..., 9 - min(n, 5)]"}
  grad_order: 0
  formula: |
    total: float[9 - min(n, 5)]
    for i in range(9 - min(n, 5)):
        for j in range(n):
            total[i] += x[j] * i
    y[i] = 2 * total[i]
