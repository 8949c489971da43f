- op: plain
  args: {x: "T[..., n]"}
  returns: {y: "T[..., n]"}
  formula: y[i] = x[i] * 2 +
    oops_plain

- op: single
  args: {x: "T[..., n]", mode: "Literal['a']"}
  returns: {y: "T[..., n]"}
  formula: 'y[i] = x[i] if mode == ''a'' else oops_single'

- op: double
  args: {x: "T[..., n]", σ: float}
  returns: {y: "T[..., n]"}
  formula: "t = \u03c3\ny[i] = x[i] * \
    t\t+ oops_double"

- op: folded
  args: {x: "T[..., n]"}
  returns: {y: "T[..., n]"}
  formula: >-
    y[i] = x[i] * 2
    + oops_folded

- op: literal
  args: {x: "T[..., n]", σ: float}
  returns: {y: "T[..., n]"}
  formula: |  # a comment

      # Größe
      t = σ * σ

      y[i] = (x[i] * σ
              + oops_literal)

- op: joined
  args: {x: "T[..., n]"}
  returns: {y: "T[..., n]"}
  formula: >
    t = 2
    y[i] = x[i] * t
