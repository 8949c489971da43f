- op: σ
  args: {x: T[..., n]}
