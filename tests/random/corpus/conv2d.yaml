- op: conv2d
  doc: A strided, zero-padded 2-d convolution.
  args:
    x: T[..., inputs, height, width]
    weight: T[outputs, inputs, 3, 3]
    bias: T[outputs] | None = None
    stride: int = 1
  returns:
    y: T[..., outputs, (height - 1) // stride + 1, (width - 1) // stride + 1]
  requires: stride > 0
  formula: |
    y[o, i, j] = (0 if bias is None else bias[o]) + sum(
        weight[o, c, p, q] * x[c, i * stride + p - 1, j * stride + q - 1]
        for c in range(inputs) for p in range(3) for q in range(3)
        if 0 <= i * stride + p - 1 < height and 0 <= j * stride + q - 1 < width)
