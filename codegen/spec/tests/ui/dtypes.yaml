- op: f
  args: {x: "T[..., n]"}
  returns: {y: "T[..., n]"}
  dtypes:
    T: [float32, int32]
    A: [f32, flaot64, quad]
    B: []
    C: [int8, int8]
    D: [bool]
    float32: [float32]
  formula: y[i] = x[i]

- op: g
  args: {x: "T[..., n]"}
  returns: {y: "T[..., n]"}
  dtypes: {t: [float32]}
  formula: y[i] = x[i]
