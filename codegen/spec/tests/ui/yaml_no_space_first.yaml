- op:f
  doc: Copies.
