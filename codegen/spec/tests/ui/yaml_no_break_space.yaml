- op: f
  doc: Copies.
