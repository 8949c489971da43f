op: f
dtypes: {A: &all [float16, bfloat16, float32, float64], B: *all, C: *all, D: *all}
args:
  a: A[()]
  b: B[()]
  c: C[()]
  d: D[()]
  t: T[()]
returns: {y: "T[()]"}
formula: y = 0
