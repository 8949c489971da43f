- op: bilinear_sample
  doc: Samples an image at fractional points, with zeros outside it.
  args:
    image: T[..., channels, height, width]
    points: T[..., n, 2]
  returns:
    out: T[..., channels, n]
  formula: |
    top[k] = int(floor(points[k, 0]))
    left[k] = int(floor(points[k, 1]))
    out[c, k] = sum(
        (1 - abs(points[k, 0] - i)) * (1 - abs(points[k, 1] - j)) * image[c, i, j]
        for i in range(max(top[k], 0), min(top[k], height - 2) + 2)
        for j in range(max(left[k], 0), min(left[k], width - 2) + 2))
