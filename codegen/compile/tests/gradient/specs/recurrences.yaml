- op: cumprod
  args: {x: "T[..., n]"}
  returns: {y: "T[..., n]"}
  formula: y[t] = x[t] * (y[t - 1] if t > 0 else 1)

- op: discounted_returns
  args: {reward: "T[..., n]", discount: "T[...]", last: "T[...] | None = None"}
  returns: {y: "T[..., n]"}
  formula: y[t] = reward[t] + discount * (y[t + 1] if t + 1 < n else 0 if last is None else last)

- op: second_order_filter
  args: {x: "T[c, n]", a: "T[2]"}
  returns: {y: "T[c, n]", energy: "T[()]"}
  formula: |
    y[k, t] = tanh(x[k, t] + (a[0] * y[k, t - 1] if t >= 1 else 0) + (a[1] * y[k, t - 2] if t >= 2 else 0))
    energy = sum(y[k, t] ** 2 for k in range(c) for t in range(n))

- op: rnn
  args: {x: "T[..., steps, d]", w: "T[d, d]"}
  returns: {last: "T[..., d]"}
  formula: |
    h[t, j] = tanh(x[t, j] + (sum(w[j, k] * h[t - 1, k] for k in range(d)) if t > 0 else 0))
    last[j] = h[steps - 1, j]

- op: crf
  args: {emit: "T[steps, s]", move: "T[s, s]", length: "I[()]"}
  returns: {total: "T[()]"}
  requires: s > 0
  formula: |
    alpha[t, j] = emit[t, j] + (logsumexp(alpha[t - 1, i] + move[i, j] for i in range(s)) if t > 0 else 0)
    total = logsumexp(alpha[length, j] for j in range(s))

- op: viterbi
  args: {emit: "T[steps, s]", move: "T[s, s]"}
  returns: {best: "T[steps, s]"}
  formula: best[t, j] = max(best[t - 1, i] + move[i, j] * emit[t, j] for i in range(s)) if t > 0 else emit[t, j]

- op: normalised
  args: {x: "T[steps, s]"}
  returns: {h: "T[steps, s]"}
  formula: h[t, j] = exp(x[t, j]) * (h[t - 1, j] / sum(h[t - 1, k] for k in range(s)) if t > 0 else 1)

- op: free_subscripts
  args: {x: "T[steps, n]"}
  returns: {h: "T[steps, n]"}
  formula: |
    h[t, j] = x[t, j] + (0 if t == 0 else sin(
        h[t - 1, (j + 1) % n] + h[t - 1, j // 2] * h[t - 1, 0] + h[t - 1, n - 1 - j] * h[t - 1, j * j % n]
        + (h[t - 1, 2 * j + 1] if 2 * j + 1 < n else 0)))

- op: diffusion
  args: {x: "T[n]", rate: "T[()]", steps: int}
  returns: {u: "T[steps, n]"}
  formula: |
    u[t, j] = x[j] if t == 0 else u[t - 1, j] + rate * (
        u[t - 1, max(j - 1, 0)] * u[t - 1, min(j + 1, n - 1)] - u[t - 1, j - 1 if j > 0 else n - 1])

- op: windows
  args: {x: "T[steps, n]", w: "T[m]"}
  returns: {h: "T[steps, n]"}
  formula: |
    h[t, j] = x[t, j] + (0 if t == 0 else tanh(
        sum(w[k] * h[t - 1, j - k] for k in range(m) if j >= k)
        + mean(h[t - 1, k] for k in range(max(j - 1, 0), j + 1))
        + sum(h[t - 1, j - k] * k for k in range(j + 1))))

- op: opposite_directions
  args: {x: "T[n, m]"}
  returns: {h: "T[n, m]"}
  formula: |
    h[i, j] = x[i, j] * logaddexp(h[i + 1, m - 1] if i + 1 < n else -inf, h[i, j - 1] if j > 0 else 0)

- op: stacked
  args: {x: "T[n]", reset: "bool[n]", at: "I[m]"}
  returns: {y: "T[m]"}
  formula: |
    ahead[t] = x[t] + (0 if t == 0 or reset[t] else sin(ahead[t - 1]))
    behind[t] = ahead[t] * (behind[t + 1] if t < n - 1 else 1)
    y[i] = behind[at[i]] ** 2

- op: data_range
  args: {x: "T[steps, n]", counts: "I[steps]"}
  returns: {h: "T[steps, n]"}
  formula: h[t, j] = x[t, j] * (sum(sin(h[t - 1, k]) for k in range(counts[t])) if t > 0 else 1)

- op: only_tested
  args: {x: "T[n]"}
  returns: {h: "T[n]"}
  formula: h[t] = x[t] ** 2 if t > 0 and h[t - 1] > 0.25 else x[t]

- op: traced_back
  args: {x: "T[n]", parent: "I[n]"}
  returns: {y: "T[n]"}
  formula: |
    root: int[n]
    root[t] = parent[root[t - 1]] if t > 0 else 0
    y[t] = x[root[t]] * x[t]
