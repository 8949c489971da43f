- op: deformable_conv1d
  doc: A convolution whose taps sample the input at learned offsets.
  args:
    x: T[..., channels, n]
    offset: T[..., n, taps]
    weight: T[channels, taps]
  returns:
    y: T[..., n]
  formula: |
    y[i] = sum(
        weight[c, k] * ((1 - part) * x[c, low] + part * x[c, low + 1])
        for k in range(taps) for at in [i + k + offset[i, k]] if 0 <= at < n - 1
        for low in [int(at)] for part in [at - low] for c in range(channels))
