# Merged arguments stand where the `<<` does, and an overridden one keeps its place.
- op: base
  args: &args {x: "T[...]", scale: float}
  returns: &returns {y: "T[...]"}
  formula: y = x * scale
- op: appended
  args: {<<: *args, shift: float = 0}
  returns: &pair {<<: *returns, z: "T[...]"}
  formula: y = x * scale; z = x + shift
- op: overridden
  args: {scale: int, <<: *args}
  returns: {<<: *pair, y: "float64[...]"}
  formula: y = x; z = scale * x
- op: first_wins
  args: {<<: [*args, {scale: int, w: "T[...]"}], last: bool}
  returns: *returns
  # As a program that writes YAML wraps a long comment.
  formula: '# Scales x, then adds
    the other tensor.

    y = x * scale + w'
