- op: nms
  doc: |
    Gives the indices of the boxes that survive non-maximum suppression, best score first.

    A box is (x1, y1, x2, y2). It is dropped if its intersection over union with a kept box of a
    better score is above the threshold.
  args:
    boxes: T[n, 4]
    scores: T[n]
    threshold: float
  returns:
    keep: int64[k <= n]
  kernel: {cpu: rust}
