# Each layer is stored, though its elements may fail, and those that nothing reads must not.
- op: message_passing
  args:
    x: T[..., n]
    neighbours: I[n, m]
    targets: I[k]
  returns:
    y: T[..., k]
  formula: |
    first[i] = tanh(x[i] + sum(x[neighbours[i, j]] for j in range(m)))
    second[i] = tanh(first[i] + sum(first[neighbours[i, j]] for j in range(m)))
    y[t] = second[targets[t]]
