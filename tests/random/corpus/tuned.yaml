- op: rope
  doc: |
    Rotates element i of each row with element h + i, by the given angles.

    `rotary_embedding` also has the interleaved layout.
  args:
    x: T[..., 2 * h]
    angle_cos: T[..., h]
    angle_sin: T[..., h]
  returns:
    y: T[..., 2 * h]
  formula: |
    y[i] = (x[i] * angle_cos[i] - x[i + h] * angle_sin[i] if i < h
            else x[i] * angle_cos[i - h] + x[i - h] * angle_sin[i - h])

- op: segment_softmax
  doc: A softmax down each column, among the rows that have the same id. The ids need not be sorted.
  args:
    x: T[n, d]
    ids: I[n]
    segments: int
  returns:
    y: T[n, d]
  formula: |
    top: float[segments, d]
    total: float[segments, d]
    top[ids[r], j] = max(top[ids[r], j], stop_gradient(x[r, j]))
    e[r, j] = exp(x[r, j] - top[ids[r], j])
    total[ids[r], j] += e[r, j]
    scale[s, j] = 1 / total[s, j]
    y[r, j] = e[r, j] * scale[ids[r], j]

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
