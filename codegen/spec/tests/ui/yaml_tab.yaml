- op: f
  args:
	x: T[n]
