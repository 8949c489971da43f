- op: f
  args:
    x: T[n]
   y: T[n]
