- op: bits
  args: {a: "I[..., n]", mask: int = 1 << 4, seed: int = 0}
  returns: {y: "I[..., n]", both: "bool[..., n]", noise: "float32[..., n]", rows: "int64[n]"}
  requires: n & n - 1 == 0 and ~mask >> 1 < 1 << n
  formula: |
    y[i] = a[i] >> 4 * i & 15 | ~a[i] ^ (a[i] | mask) << 1 + (a[i] & 1 == 0)
    both[i] = (a[i] > 0) & (a[i] < 9)
    noise[i] = uniform(seed, batch_index * n + i)
    rows[int(batch_index)] += 1

- op: _fake_quantize
  dtypes: {Q: [int8, uint8]}
  args: {x: "T[...]", to: "dtype[Q]"}
  returns: {y: "T[...]"}
  formula: y = cast(cast(x, to), T) if to == "int8" else x

- op: rounded
  dtypes: {Q: [float8_e4m3fn, float8_e5m2], W: [bfloat16]}
  args: {x: "T[n]", w: "W[n]", out_dtype: "dtype[Q] = float8_e5m2"}
  returns: {q: "Q[n]", i8: "int8[n]"}
  formula: |
    q[i] = cast(x[i], T) + cast(i, out_dtype) + _fake_quantize(w[i], int8) + cast(0.1, float)
    i8[i] = cast(i, uint8) + (out_dtype != "float8_e5m2")
