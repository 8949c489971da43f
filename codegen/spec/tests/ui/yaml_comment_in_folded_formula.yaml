- op: statement
  args: &args {x: "T[...]"}
  returns: &returns {y: "T[...]"}
  formula: >
    y += x  # the first term
    y += 1
- op: continued
  args: *args
  returns: *returns
  formula: "y = x  # the first term
    + 1"
- op: heading
  args: *args
  returns: *returns
  formula: >-
    # Copies x.
    y = x
