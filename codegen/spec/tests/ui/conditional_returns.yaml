- op: conditions
  args:
    x: T[n]
    flag: bool
    count: int
    scale: T[n] if flag else None
    key: T[m] | None = None
  returns:
    from_size: T[n] if n > 0 else None
    from_data: T[n] if x[0] > 0 else None
    not_a_bool: T[n] if count else None
    no_else: T[n] if flag
    other_type: T[n] if flag else T[m]
    never_none: T[n] if x is not None else None
    from_function: T[n] if exp(count) > 2 else None
    size_unknown: T[m] if flag else None
    either: T[m] if flag or key is not None else None
  kernel: {cpu: rust}

- op: reads
  args:
    x: T[n]
    flag: bool
    key: T[n] | None = None
  returns:
    y: T[n]
    key_out: T[n] if key is not None else None
    flagged: T[n] if flag else None
  inplace: {flagged: key}
  formula: |
    key_out[i] = 2 * key[i]
    flagged[i] = key[i]
    half: float[n] if key is not None else None
    half[i] = key[i] / 2
    local: float[n] if half[0] > 0 else None
    y[i] = key_out[i] + half[i]

- op: _maybe
  args: {x: "T[...]", flag: bool}
  returns: {y: "T[...] if flag else None"}
  formula: y = x

- op: caller
  args: {x: "T[...]"}
  returns: {y: "T[...]"}
  formula: y = _maybe(x, True)

- op: forward
  args: {x: "T[n]", flag: bool}
  returns: {y: "T[n] if flag else None"}
  formula: y[i] = x[i]
  backward: _backward

- op: _backward
  args: {x: "T[n]", y: "T[n]", grad_y: "T[n]"}
  returns: {grad_x: like(x)}
  formula: grad_x[i] += grad_y[i]

- op: sizes_of_an_optional_argument
  args: {x: "T[n]", key: "T[m] | None = None"}
  returns:
    y: T[n]
    total: T[()]
    copy: T[m] if key is not None else None
    sums: T[m] if key is not None else None
  formula: |
    e[a] = exp(key[a]) if key is not None else 0
    y[i] = x[i] + e[0]
    if key is not None:
        copy[a] = key[a]
    for a in range(m):
        sums[a] += 1
        total += 1
