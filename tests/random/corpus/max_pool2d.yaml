- op: max_pool2d
  doc: The largest of each 2-by-2 window, and its place in the window.
  args:
    x: T[..., height, width]
  returns:
    y: T[..., height // 2, width // 2]
    place: int8[..., height // 2, width // 2]
  formula: |
    y[i, j] = max(x[2 * i + p, 2 * j + q] for p in range(2) for q in range(2))
    place[i, j] = argmax(x[2 * i + k // 2, 2 * j + k % 2] for k in range(4))
