- op: moments
  doc: One result for each row, one for the whole batch, and one like an argument.
  dtypes: {T: [float32, float64]}
  args: {x: "T[..., n]", w: "T[n]", s: "T[...]"}
  returns: {y: "T[...]", total: "T[n]", share: like(s)}
  grad_order: 2
  formula: |
    y = sum(x[i] * x[i] * w[i] for i in range(n)) * s
    total[i] += x[i] * w[i] * s
    share += x[0] * s * s

- op: count
  args: {ids: "I[...]", bins: int}
  returns: {counts: "I[bins]", large: "int64[...]"}
  formula: |
    counts[ids] += 1
    large = ids * 2000000000

- op: root
  dtypes: {T: [float32]}
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  formula: y = sqrt(x)
  backward: _root_slope
  grad_order: 2

- op: _root_slope
  dtypes: {T: [float32]}
  args: {x: "T[...]", y: "T[...]", grad_y: "T[...]"}
  returns: {grad_x: like(x)}
  formula: grad_x += grad_y / (2 * y)

- op: πick
  dtypes: {T: [float32]}
  args: {x: "T[...]", flip: bool, mode: 'Literal["a b", "\""]', shift: "float | None = None"}
  returns: {y: "T[...]"}
  grad_order: 0
  formula: |
    y = (-x if flip else x) * (2 if mode == "a b" else 3) + (0 if shift is None else 1 / shift)

- op: sample
  args: {table: "T[n]", place: "T[...]"}
  returns: {y: "T[...]"}
  formula: y = table[int(place)]
