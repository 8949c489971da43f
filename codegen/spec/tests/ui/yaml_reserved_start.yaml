- op: f
  doc: `x`, copied.
