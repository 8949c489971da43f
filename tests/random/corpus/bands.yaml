- op: all_pole_filter
  doc: A recurrence over a band whose start is cut off.
  args:
    x: T[..., n]
    a: T[order]
  returns:
    y: T[..., n]
  formula: |
    y[t] = x[t] + sum(tanh(a[t - 1 - s] * y[s]) for s in range(max(0, t - order), t))

- op: look_ahead
  doc: Reductions and a scatter over bands whose end is cut off.
  args:
    x: T[..., n]
    w: T[m]
  returns:
    y: T[..., n]
    spread: T[..., n]
  formula: |
    y[t] = (max(x[s] * w[s - t] for s in range(t, min(n, t + m))) if m > 0 else 0) + prod(
        x[t - k] for k in range(min(3, t + 1)))
    for t in range(n):
        for k in range(min(m, n - t)):
            spread[t + k] += x[t] * w[k]

- op: dot_with_pairs
  doc: A sum whose steps come in pairs.
  args:
    x: T[..., 2 * h]
    w: T[h, 2]
  returns:
    y: T[...]
  formula: y = sum(x[i] * w[i // 2, i % 2] for i in range(2 * h))
