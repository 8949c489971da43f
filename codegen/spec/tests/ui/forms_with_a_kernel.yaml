- op: noise
  args: {x: "T[...]", seed: int}
  returns: {y: "T[...]"}
  formula: y = x + uniform(seed, batch_index)
  kernel: {cpu: rust}

- op: positives
  args: {x: "T[n]", with_places: bool}
  returns:
    values: T[k <= n]
    places: int64[k] if with_places else None
  kernel: {cpu: rust}

- op: fake_quantize
  dtypes: {Q: [int8, uint8]}
  args: {x: "T[...]", to: "dtype[Q]"}
  returns: {y: "T[...]"}
  kernel: {cpu: rust}
