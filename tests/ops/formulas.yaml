# See test_formulas.py. One dtype and no gradient keep the build short.

- op: outer_difference
  args: {a: "float64[..., n]", b: "float64[m]"}
  returns: {y: "float64[..., n, m]"}
  grad_order: 0
  formula: |
    gap[i, j] = a[i] - b[j]
    y[i, j] = gap[i, j]

- op: declared_locals
  args: {x: "float64[n]"}
  returns: {y: "float64[n]"}
  grad_order: 0
  formula: |
    square: int[n + 1]
    square[i] = i * i
    odd: bool[n]
    odd[i] = i % 2 == 1
    y[i] = x[i] + square[i + 1] if odd[i] else n

- op: histogram
  args: {x: "float64[..., n]", bins: int, clip: bool}
  returns: {counts: "int64[..., bins]", outside: "int64[...]"}
  grad_order: 0
  formula: |
    for k in range(n):
        if 0 <= x[k] < bins:
            counts[int(x[k])] += 1
        if x[k] >= bins and clip:
            counts[bins - 1] += 1
        if not 0 <= x[k] < bins:
            outside += 1

- op: polynomial_product
  args: {a: "float64[n]", b: "float64[m]"}
  returns: {c: "float64[n + m - 1]", shares: "float64[n + m - 1]"}
  grad_order: 0
  formula: |
    c[i + j] += a[i] * b[j]
    total += a[i] * b[j]
    total += 4
    shares[k] = c[k] / total

- op: batch_totals
  args: {x: "float64[..., n]", w: "float64[..., n]", extra: "float64[n] | None = None"}
  returns: {columns: "float64[n]", everything: "float64[()]", like_w: like(w), like_extra: like(extra)}
  grad_order: 0
  formula: |
    columns[i] += x[i]
    everything += x[i] * w[i]
    like_w[i] += x[i]
    if extra is not None:
        like_extra[i] += x[i] * extra[i]

- op: choose
  args:
    x: float64[...]
    mode: Literal["low", "high", "edge"] = "low"
    limit: float | None = None
  returns: {y: "float64[...]", widest: "float64[...]"}
  grad_order: 0
  formula: |
    base = -inf if mode == "low" else pi if mode != "edge" else nan
    y = base if limit is None else min(x, limit, 7)
    widest = True if x < 0 else 2 if x < 1 else 2.5

- op: masked_reductions
  args: {x: "T[..., n]", keep: "bool[..., n]"}
  returns:
    sum: T[...]
    prod: T[...]
    max: T[...]
    min: T[...]
    mean: T[...]
    logsumexp: T[...]
    argmax: int64[...]
    argmin: int64[...]
    any: bool[...]
    all: bool[...]
  grad_order: 0
  formula: |
    sum = sum(x[i] for i in range(n) if keep[i])
    prod = prod(x[i] for i in range(n) if keep[i])
    max = max(x[i] for i in range(n) if keep[i])
    min = min(x[i] for i in range(n) if keep[i])
    mean = mean(x[i] for i in range(n) if keep[i])
    logsumexp = logsumexp(x[i] for i in range(n) if keep[i])
    argmax = argmax(x[i] for i in range(n) if keep[i])
    argmin = argmin(x[i] for i in range(n) if keep[i])
    any = any(x[i] > 2 for i in range(n) if keep[i])
    all = all(x[i] > 2 for i in range(n) if keep[i])

- op: integer_reductions
  args: {x: "I[..., n]"}
  returns: {sum: "int64[...]", prod: "int64[...]", max: "int64[...]", min: "int64[...]", mean: "float64[...]"}
  formula: |
    sum = sum(x[i] for i in range(n))
    prod = prod(x[i] for i in range(n))
    max = max(x[i] for i in range(n))
    min = min(x[i] for i in range(n))
    mean = mean(x[i] for i in range(n))

- op: dependent_ranges
  args: {x: "float64[n]"}
  returns: {prefix: "float64[n]", best_ahead: "int64[n]", pairs: "float64[()]"}
  grad_order: 0
  formula: |
    prefix[i] = sum(x[k] for k in range(i + 1))
    best_ahead[i] = argmax(x[k] for k in range(i + 1, n))
    pairs = mean(x[i] * x[j] for i in range(n) if x[i] > 0 for j in range(i) if j != 1)

- op: ragged_sums
  args: {x: "float64[n]", offsets: "I[rows + 1]"}
  returns: {y: "float64[rows]"}
  grad_order: 0
  formula: y[b] = sum(x[k] for k in range(offsets[b], offsets[b + 1]))

- op: guarded_reads
  args: {x: "float64[n]", ids: "I[m]"}
  returns:
    chosen: float64[m]
    both: bool[m]
    either: bool[m]
    filtered: float64[()]
    through_local: float64[m]
    quotient: int64[m]
  grad_order: 0
  formula: |
    chosen[r] = x[ids[r]] if 0 <= ids[r] < n else -1
    both[r] = 0 <= ids[r] < n and x[ids[r]] > 15
    either[r] = ids[r] < 0 or ids[r] >= n or x[ids[r]] > 15
    filtered = sum(x[ids[r]] for r in range(m) if 0 <= ids[r] < n)
    picked[r] = x[ids[r]]
    through_local[r] = picked[r] if 0 <= ids[r] < n else -1
    quotient[r] = 12 // ids[r] if ids[r] != 0 else 0

- op: first_of_scatter
  args: {x: "float64[n]", ids: "I[n]"}
  returns: {y: "float64[()]"}
  grad_order: 0
  formula: |
    bins: float[2]
    bins[ids[r]] += x[r]
    y = bins[0]

- op: first_of_recurrence
  args: {x: "float64[n]", ids: "I[m]"}
  returns: {y: "float64[()]"}
  grad_order: 0
  formula: |
    running[t] = x[ids[t]] + (running[t - 1] if t > 0 else 0)
    y = running[0]

- op: gather
  args: {table: "float64[n]", ids: "I[...]", step: int = 1}
  returns: {y: "float64[...]"}
  grad_order: 0
  formula: y = table[ids * step]

- op: shifted
  args: {x: "float64[n]", by: int, step: int, count: int}
  returns: {y: "float64[count]"}
  grad_order: 0
  formula: y[i] = x[i * step + by]

- op: suffix_sums
  args: {x: "float64[..., n]"}
  returns: {y: "float64[..., n]"}
  grad_order: 0
  formula: y[t] = x[t] + (y[t + 1] if t < n - 1 else 0)

- op: fibonacci
  args: {count: int}
  returns: {whole: "int64[count]", halved: "float64[count]"}
  formula: |
    whole[t] = whole[t - 1] + whole[t - 2] if t > 1 else t
    step: float[count]
    step[t] = 1 if t == 0 else step[t - 1] / 2
    halved[t] = step[t]

- op: opposite_directions
  args: {x: "float64[n, m]"}
  returns: {y: "float64[n, m]"}
  grad_order: 0
  formula: y[i, j] = x[i, j] + (y[i - 1, m - 1 - j] if i > 0 else 0) + (y[i, j + 1] if j < m - 1 else 0)

- op: follow_links
  args: {start: "float64[m]", links: "I[steps, m]"}
  returns: {y: "float64[steps, m]"}
  grad_order: 0
  formula: y[t, j] = y[t - 1, links[t, j]] if t > 0 else start[j]

- op: unguarded_recurrence
  args: {x: "float64[n]", first: int}
  returns: {y: "float64[n]"}
  grad_order: 0
  formula: y[t] = x[t] + (y[t - 1] if t >= first else 0)
