- op: f
  args: *rows
