- op: helper
  args: {x: T[...]}
