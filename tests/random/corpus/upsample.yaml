- op: upsample
  doc: Repeats each pixel along both axes.
  args:
    x: T[..., height, width]
    scale: int = 2
  returns:
    y: T[..., height * scale, width * scale]
  requires: scale > 0
  formula: y[i, j] = x[i // scale, j // scale]
