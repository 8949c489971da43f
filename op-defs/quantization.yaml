# Narrow storage, with one scale for each row or group of neighbouring elements.

- op: quantize_rows
  doc: Rounds each row to int8, with one scale a row.
  dtypes:
    T: [float32, bfloat16, float16]
  args:
    x: T[..., n]
  returns:
    q: int8[..., n]
    scale: float32[...]
  grad_order: 0
  formula: |
    scale = max(max(abs(x[i]) for i in range(n)), 1e-10) / 127
    q[i] = int(round(x[i] / scale))

- op: quantize_groups_int8
  doc: Rounds each group of a row to int8, with one scale a group.
  dtypes:
    T: [float32, bfloat16, float16]
  args:
    x: T[..., (groups, group_size)]
    group_size: int
  returns:
    q: int8[..., (groups, group_size)]
    scale: float32[..., groups]
  requires: group_size > 0
  grad_order: 0
  formula: |
    scale[g] = max(max(abs(x[g, i]) for i in range(group_size)), 1e-10) / 127
    q[g, i] = int(round(x[g, i] / scale[g]))

- op: quantize_groups_fp8
  doc: Rounds each group of a row to an 8-bit float, with one scale a group.
  dtypes:
    T: [float32, bfloat16, float16]
    Q: [float8_e4m3fn, float8_e5m2]
  args:
    x: T[..., (groups, group_size)]
    group_size: int
    out_dtype: dtype[Q] = float8_e4m3fn
  returns:
    q: Q[..., (groups, group_size)]
    scale: float32[..., groups]
  requires: group_size > 0
  grad_order: 0
  formula: |
    largest = 448 if out_dtype == "float8_e4m3fn" else 57344
    scale[g] = max(max(abs(x[g, i]) for i in range(group_size)), 1e-10) / largest
    q[g, i] = x[g, i] / scale[g]

- op: unpack_int4
  doc: Unpacks two weights from each byte, low bits first. A code c stands for (c - 8) times its group's scale.
  args:
    packed: uint8[..., (groups, per)]
    scale: T[..., groups]
  returns:
    weight: T[..., (groups, 2 * per)]
  formula: |
    weight[g, i] = ((packed[g, i // 2] >> 4 * (i % 2) & 15) - 8) * scale[g]
