- op: depth_buffer
  doc: The nearest point that falls in each pixel of a line, with each point two pixels wide.
  args:
    at: T[..., n]
    depth: T[..., n]
    width: int
  returns:
    nearest: T[..., width]
  formula: |
    for r in range(n):
        for k in range(2):
            for pixel in [int(at[r] * 3) + k]:
                if 0 <= pixel < width:
                    nearest[pixel] = min(nearest[pixel], depth[r])
