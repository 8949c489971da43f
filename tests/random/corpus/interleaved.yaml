# Loops that are cut in two, so that `//` and `%` on their index vanish.
- op: rotate_pairs
  args:
    x: T[..., 2 * h]
    angle: T[..., h]
  returns:
    y: T[..., 2 * h]
  formula: |
    y[i] = (x[i] * cos(angle[i // 2])
            + (-x[i + 1] if i % 2 == 0 else x[i - 1]) * sin(angle[i // 2]))

- op: dequantize_groups
  args:
    q: int8[..., groups * per]
    scale: T[..., groups]
  returns:
    y: T[..., groups * per]
  formula: y[i] = q[i] * scale[i // per]
