- op: listed
  dtypes:
    T: float32, float64
    Q: [torch.bfloat16, FP16]
  args: {x: "T[...]", q: "Q[...]", w: "F32[...]"}
  returns: {y: "T[...]"}
  formula: y = x
- op: rounded
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  formula: y = cast(x, bf16)
