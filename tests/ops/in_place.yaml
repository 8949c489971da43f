# See test_in_place.py.

- op: axpy
  args: {x: "T[...]", y: "T[...]", a: float = 2.0}
  returns: {out: "T[...]"}
  inplace: {out: y}
  formula: out = a * x + y * y

- op: normalize
  args: {x: "T[n]"}
  returns: {y: "T[n]"}
  inplace: {y: x}
  formula: y[i] = x[i] / sum(abs(x[j]) for j in range(n))

- op: swap_halves
  doc: Each element is read after another has taken its place.
  args: {x: "T[..., 2 * h]"}
  returns: {y: "T[..., 2 * h]"}
  inplace: {y: x}
  formula: y[i] = x[i + h] if i < h else -x[i - h]

- op: transpose
  args: {x: "T[n, n]"}
  returns: {y: "T[n, n]"}
  inplace: {y: x}
  formula: y[i, j] = x[j, i]

- op: track
  doc: A sum over the batch is written into an argument that every row reads.
  args: {x: "T[..., n]", total: "T[n]"}
  returns: {y: "T[..., n]", new_total: "T[n]"}
  inplace: {new_total: total}
  formula: |
    y[i] = x[i] - total[i]
    new_total[i] += x[i] * total[i]

- op: deposit
  doc: Where `total` is broadcast, several rows add to each of its elements.
  args: {x: "T[..., n]", total: "T[..., n]"}
  returns: {new_total: like(total)}
  inplace: {new_total: total}
  grad_order: 0
  formula: new_total[i] += x[i] * total[i]

- op: deposit_reversed
  doc: The same, for a return that cannot go straight over its argument.
  args: {x: "T[..., n]", total: "T[..., n]"}
  returns: {new_total: like(total)}
  inplace: {new_total: total}
  grad_order: 0
  formula: new_total[i] += x[i] * total[n - 1 - i]
