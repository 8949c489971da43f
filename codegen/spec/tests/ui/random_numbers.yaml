- op: f
  args: {x: "T[n]", seed: int}
  returns: {y: "T[n]"}
  requires: uniform(seed, 0) < 1
  formula: |
    a = uniform(seed)
    b = uniform(0.0, 1.0)
    c = uniform(seed, counter=1)
    d = rand()
    y[i] = uniform(seed, batch_index * n + i)

- op: g
  args: {x: "T[..., n]"}
  returns: {y: "T[..., n]"}
  requires: batch_index < 4
  formula: y[i] = batch_index[0] + batch_idx
