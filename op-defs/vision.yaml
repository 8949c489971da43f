# Boxes, and samples of images.

- op: box_iou
  doc: Intersection over union of every pair of (x1, y1, x2, y2) boxes.
  args:
    a: T[n, 4]
    b: T[m, 4]
  returns:
    iou: T[n, m]
  formula: |
    area_a[i] = (a[i, 2] - a[i, 0]) * (a[i, 3] - a[i, 1])
    area_b[j] = (b[j, 2] - b[j, 0]) * (b[j, 3] - b[j, 1])
    w[i, j] = max(min(a[i, 2], b[j, 2]) - max(a[i, 0], b[j, 0]), 0)
    h[i, j] = max(min(a[i, 3], b[j, 3]) - max(a[i, 1], b[j, 1]), 0)
    iou[i, j] = w[i, j] * h[i, j] / (area_a[i] + area_b[j] - w[i, j] * h[i, j])

- op: nms
  doc: |
    Non-maximum suppression of (x1, y1, x2, y2) boxes. `keep[:count]` is the result of torchvision's `nms`.

    `keep` lists the boxes that survive, best score first, and then -1s, so its shape does not depend on the data.
    Of equal scores, the first box wins. The time grows with the square of `n`.
  args:
    boxes: T[..., n, 4]
    scores: T[..., n]
    iou_threshold: float
  returns:
    keep: int64[..., n]
    count: int64[...]
  grad_order: 0
  formula: |
    key[i] = inf if isnan(scores[i]) else scores[i]
    rank[i] = sum(key[j] >= key[i] for j in range(i)) + sum(key[j] > key[i] for j in range(i + 1, n))
    box: float[4, n]
    box[k, rank[i]] += boxes[i, k]
    area[r] = (box[2, r] - box[0, r]) * (box[3, r] - box[1, r])
    overlap[r, s] = (max(min(box[2, r], box[2, s]) - max(box[0, r], box[0, s]), 0)
                     * max(min(box[3, r], box[3, s]) - max(box[1, r], box[1, s]), 0))
    kept: bool[n]
    kept[r] = not any(kept[s] and overlap[r, s] / (area[r] + area[s] - overlap[r, s]) > iou_threshold
                      for s in range(r))
    place: int[n]
    place[r] = place[r - 1] + kept[r - 1] if r > 0 else 0
    listed: int[n]
    listed[place[rank[i]]] += i if kept[rank[i]] else 0
    count = sum(kept[r] for r in range(n))
    keep[r] = listed[r] if r < count else -1

- op: grid_sample
  doc: |
    Samples an image bilinearly at each (x, y) of a grid, as PyTorch's `grid_sample` does.

    -1 and 1 are the image's edges, or the centres of its outer pixels if `align_corners`.
  args:
    input: T[..., channels, height, width]
    grid: T[..., out_height, out_width, 2]
    padding_mode: Literal["zeros", "border", "reflection"] = "zeros"
    align_corners: bool = False
  returns:
    out: T[..., channels, out_height, out_width]
  requires: [height > 0, width > 0]
  formula: |
    last: int[2]
    last[k] = (width if k == 0 else height) - 1
    span[k] = last[k] + (0 if align_corners else 1)
    along[i, j, k] = (grid[i, j, k] + 1) * (span[k] / 2)
    folded[i, j, k] = span[k] - abs(along[i, j, k] % (2 * span[k]) - span[k]) if span[k] > 0 else 0
    free[i, j, k] = ((folded[i, j, k] if padding_mode == "reflection" else along[i, j, k])
                     - (0 if align_corners else 0.5))
    # Unlike clamp, this has no slope at the bounds.
    held[i, j, k] = 0 if free[i, j, k] <= 0 else last[k] if free[i, j, k] >= last[k] else free[i, j, k]
    at[i, j, k] = free[i, j, k] if padding_mode == "zeros" else held[i, j, k]
    left[i, j] = int(floor(at[i, j, 0]))
    top[i, j] = int(floor(at[i, j, 1]))
    dx[i, j] = at[i, j, 0] - floor(at[i, j, 0])
    dy[i, j] = at[i, j, 1] - floor(at[i, j, 1])
    corner: float[channels, out_height, out_width, 2, 2]
    corner[c, i, j, a, b] = (input[c, top[i, j] + a, left[i, j] + b]
                             if 0 <= top[i, j] + a < height and 0 <= left[i, j] + b < width else 0)
    out[c, i, j] = (
        (1 - dy[i, j]) * ((1 - dx[i, j]) * corner[c, i, j, 0, 0] + dx[i, j] * corner[c, i, j, 0, 1])
        + dy[i, j] * ((1 - dx[i, j]) * corner[c, i, j, 1, 0] + dx[i, j] * corner[c, i, j, 1, 1]))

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
