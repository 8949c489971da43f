- op: pixel_shuffle
  doc: Trades channels for twice the height and width.
  args:
    x: T[..., 4 * channels, height, width]
  returns:
    y: T[..., channels, 2 * height, 2 * width]
  formula: y[c, i, j] = x[4 * c + 2 * (i % 2) + j % 2, i // 2, j // 2]
