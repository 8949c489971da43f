- op: f
  args: {x: "T[n]"}
  returns: {y: "T[k <= n]"}
  formula: y[i] = x[i]

- op: g
  args: {x: "T[..., n]"}
  returns: {y: "T[k <= n]"}
  kernel: {cpu: rust}

- op: h
  args: {x: "T[n]"}
  returns: {y: "T[n <= 4]"}
  kernel: {cpu: rust}
