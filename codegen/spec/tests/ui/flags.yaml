- op: f
  args: {x: "T[..., n]"}
  returns: {y: "T[..., n]"}
  grad_order: 3
  unified: no
  skip_transform: [x, x, n]
  formula: y[i] = x[i]

- op: g
  args: {x: "T[..., n]"}
  returns: {y: "T[..., n]"}
  kernel: {cpu: rust}
  grad_order: 1

- op: h
  args: {x: "T[..., n]"}
  returns: {y: "T[..., n]"}
  kernel: {gpu: a.cu, cpu: a.py, cuda: /src/a.cu}

- op: j
  args: {x: "T[..., n]"}
  returns: {y: "T[..., n]"}
  kernel: rust

- op: k
  args: {x: "T[..., n]"}
  returns: {y: "T[..., n]"}
  kernel: {}
