- op: optional_streams
  doc: Undeclared members of joint recurrences, with axes that only an optional argument has.
  dtypes: {T: [float64]}
  args: {x: "T[..., n]", extra: "T[..., m] | None = None"}
  returns:
    y: T[..., n]
    smooth: T[..., m] if extra is not None else None
  formula: |
    for t in range(m):
        before[t] = smooth[t - 1] if t > 0 else 0
        smooth[t] = tanh(before[t] + extra[t])
    for t in range(n):
        mixed[t, k] = extra[k] * (y[t - 1] if t > 0 else 1)
        y[t] = x[t] + (tanh(sum(mixed[t, k] for k in range(m))) if extra is not None else 0)
