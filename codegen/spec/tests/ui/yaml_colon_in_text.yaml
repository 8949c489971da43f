- op: f
  doc: Note: scales rows
