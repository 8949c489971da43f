- op: samples_in_ranges_from_data
  args: {x: "T[n]", at: "T[m]", counts: "I[m]"}
  returns: {y: "T[m]"}
  formula: |
    y[r] = sum(
        (1 - part) * x[low] + part * x[low + 1]
        for p in range(counts[r]) for v in [abs(at[r]) + p / 3] if v < n - 1
        for low in [int(v)] for part in [v - low])

- op: named_in_fixed_ranges
  args: {x: "T[n]", w: "T[n] | None = None"}
  returns: {y: "T[n]"}
  formula: |
    for k in range(n):
        if w is not None:
            for s in [sin(w[k])]:
                total += s * s
    y[i] = total + sum(u * u * v for k in range(n) for u in [x[i] - x[k]] for v in [exp(u)])

- op: rounds_midway
  dtypes: {Q: [float8_e4m3fn, float8_e5m2]}
  args: {x: "T[n]", w: "T[n]", to: "dtype[Q]"}
  returns: {y: "T[n]", q: "Q[n]"}
  formula: |
    y[i] = cast(sin(x[i]), bfloat16) * w[i] * cast(x[i] * w[i], Q) + cast(9 * x[i], int8) ** 2
    q[i] = x[i] * w[i]

- op: random_masks
  args: {x: "T[..., n]", table: "T[4]", seed: int}
  returns: {y: "T[..., n]"}
  formula: |
    e[k] = exp(table[k])
    y[i] = (x[i] ** 2 * e[batch_index & 3] if uniform(seed, batch_index * n + i) > 0.4 else 0) + x[i] * table[i >> 1 & 3]
