- op: one_hot
  doc: Marks each label's class, by a scatter and by a comparison.
  args:
    label: I[...]
    classes: int
  returns:
    scattered: float32[..., classes]
    compared: bool[..., classes]
  formula: |
    scattered[label] += 1
    compared[c] = c == label
