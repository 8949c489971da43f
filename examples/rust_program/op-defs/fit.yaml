- op: huber_loss
  doc: The total Huber loss of the line `slope * x + offset`.
  dtypes: {T: [float32, float64]}
  args:
    x: T[...]
    y: T[...]
    slope: T[()]
    offset: T[()]
    delta: float = 1.0
  returns:
    loss: T[()]
  formula: |
    miss = abs(slope * x + offset - y)
    loss += miss ** 2 / 2 if miss <= delta else delta * (miss - delta / 2)

- op: outliers
  doc: The places of the values that are further than `limit` from zero.
  args:
    x: T[n]
    limit: float
  returns:
    places: int64[k <= n]
  kernel: {cpu: rust}
