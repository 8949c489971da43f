# Realistic ops of kinds that the standard library lacks. See support/cases.py.

- op: conv2d
  args: {x: "T[..., inputs, h, w]", weight: "T[outputs, inputs, 3, 3]", stride: int}
  returns: {y: "T[..., outputs, (h - 1) // stride + 1, (w - 1) // stride + 1]"}
  requires: stride > 0
  formula: |
    y[o, i, j] = sum(weight[o, c, p, q] * x[c, i * stride + p - 1, j * stride + q - 1]
                     for c in range(inputs) for p in range(3) for q in range(3)
                     if 0 <= i * stride + p - 1 < h and 0 <= j * stride + q - 1 < w)

- op: max_pool1d
  args: {x: "T[..., n]", size: int, stride: int}
  returns: {y: "T[..., (n - size) // stride + 1]"}
  requires: [stride > 0, 0 < size <= n]
  formula: y[i] = max(x[i * stride + k] for k in range(size))

- op: embedding_bag
  args: {table: "T[rows, d]", ids: "I[n]", offsets: "I[bags + 1]"}
  returns: {out: "T[bags, d]"}
  formula: out[b, j] = sum(table[ids[k], j] for k in range(offsets[b], offsets[b + 1]))

- op: scale_groups
  args: {x: "T[..., groups * per]", scale: "T[..., groups]", shift: "T[per]"}
  returns: {y: "T[..., groups * per]"}
  formula: y[i] = x[i] * scale[i // per] + shift[i % per]

- op: moving_average
  args: {x: "T[..., n]", rate: "T[...]"}
  returns: {y: "T[..., n]"}
  formula: y[t] = rate * x[t] + ((1 - rate) * y[t - 1] if t > 0 else 0)

- op: causal_attention
  args: {q: "T[..., n, d]", k: "T[..., n, d]", v: "T[..., n, e]"}
  returns: {out: "T[..., n, e]"}
  formula: |
    score[i, j] = sum(q[i, c] * k[j, c] for c in range(d)) / sqrt(d)
    total: float[n]
    total[i] = logsumexp(score[i, j] for j in range(i + 1))
    out[i, c] = sum(exp(score[i, j] - total[i]) * v[j, c] for j in range(i + 1))

- op: hidden_markov
  args: {emission: "T[..., steps, states]", transition: "T[states, states]"}
  returns: {likelihood: "T[...]"}
  requires: steps > 0
  formula: |
    alpha: float[steps, states]
    alpha[t, s] = emission[t, s] + (0 if t == 0 else logsumexp(
        alpha[t - 1, p] + transition[p, s] for p in range(states)))
    likelihood = logsumexp(alpha[steps - 1, s] for s in range(states))

- op: standardize_columns
  args: {x: "T[n, d]", eps: float}
  returns: {y: "T[n, d]", centre: "T[d]"}
  formula: |
    centre[j] = mean(x[i, j] for i in range(n))
    rstd[j] = rsqrt(mean((x[i, j] - centre[j]) ** 2 for i in range(n)) + eps)
    y[i, j] = (x[i, j] - centre[j]) * rstd[j]
