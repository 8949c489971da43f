# Layers of convolutional networks.

- op: group_norm
  doc: Gives each group of channels zero mean and unit variance, then scales and shifts each channel.
  args:
    x: T[..., (groups, per), n]
    groups: int
    weight: T[(groups, per)]
    bias: T[(groups, per)]
    eps: float = 1e-5
  returns:
    y: T[..., (groups, per), n]
  requires: groups > 0
  formula: |
    mu[g] = mean(x[g, c, i] for c in range(per) for i in range(n))
    rstd[g] = rsqrt(mean((x[g, c, i] - mu[g]) ** 2 for c in range(per) for i in range(n)) + eps)
    y[g, c, i] = (x[g, c, i] - mu[g]) * rstd[g] * weight[g, c] + bias[g, c]

- op: roi_align
  doc: |
    Averages bilinear samples in each bin of each (image, x1, y1, x2, y2) box, as torchvision's does.

    The boxes are constants: their gradient is zero.
  args:
    input: T[images, channels, height, width]
    boxes: T[n, 5]
    out_height: int
    out_width: int
    spatial_scale: float = 1.0
    sampling_ratio: int = -1
    aligned: bool = False
  returns:
    out: T[n, channels, out_height, out_width]
  requires: [height > 0, width > 0]
  formula: |
    box[r, k] = stop_gradient(boxes[r, k]) * spatial_scale - (0.5 if aligned else 0)
    least = -inf if aligned else 1
    bin_h[r] = max(box[r, 4] - box[r, 2], least) / out_height
    bin_w[r] = max(box[r, 3] - box[r, 1], least) / out_width
    rows[r] = sampling_ratio if sampling_ratio > 0 else int(ceil(bin_h[r]))
    columns[r] = sampling_ratio if sampling_ratio > 0 else int(ceil(bin_w[r]))
    image[r] = int(boxes[r, 0])
    out[r, c, i, j] = sum(
        (1 - dy) * ((1 - dx) * input[image[r], c, top, left] + dx * input[image[r], c, top, right])
        + dy * ((1 - dx) * input[image[r], c, bottom, left] + dx * input[image[r], c, bottom, right])
        for a in range(rows[r])
        for y in [box[r, 2] + (i + (a + 0.5) / rows[r]) * bin_h[r]] if -1 <= y <= height
        for top in [clamp(int(y), 0, height - 1)]
        for bottom in [min(top + 1, height - 1)]
        for dy in [max(y, 0) - top]
        for b in range(columns[r])
        for x in [box[r, 1] + (j + (b + 0.5) / columns[r]) * bin_w[r]] if -1 <= x <= width
        for left in [clamp(int(x), 0, width - 1)]
        for right in [min(left + 1, width - 1)]
        for dx in [max(x, 0) - left]
    ) / max(rows[r] * columns[r], 1)
