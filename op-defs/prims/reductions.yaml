# The nodes that run along an axis. The executor takes a `columns_` form where the elements that are
# neighbours in memory go to different results.

- op: reduce_sum
  args: {x: "T[..., n]"}
  returns: {y: "T[...]"}
  dtypes: &floats {T: [float32, float64, float16]}
  grad_order: 0
  formula: y = sum(x[i] for i in range(n))

- op: reduce_prod
  args: {x: "T[..., n]"}
  returns: {y: "T[...]"}
  dtypes: *floats
  grad_order: 0
  formula: y = prod(x[i] for i in range(n))

- op: reduce_mean
  args: {x: "T[..., n]"}
  returns: {y: "T[...]"}
  dtypes: *floats
  grad_order: 0
  formula: y = mean(x[i] for i in range(n))

- op: reduce_max
  args: {x: "T[..., n]"}
  returns: {y: "T[...]"}
  dtypes: *floats
  grad_order: 0
  formula: y = max(x[i] for i in range(n))

- op: reduce_min
  args: {x: "T[..., n]"}
  returns: {y: "T[...]"}
  dtypes: *floats
  grad_order: 0
  formula: y = min(x[i] for i in range(n))

- op: reduce_argmax
  args: {x: "T[..., n]"}
  returns: {y: "int64[...]"}
  dtypes: *floats
  grad_order: 0
  formula: y = argmax(x[i] for i in range(n))

- op: reduce_argmin
  args: {x: "T[..., n]"}
  returns: {y: "int64[...]"}
  dtypes: *floats
  grad_order: 0
  formula: y = argmin(x[i] for i in range(n))

- op: cumsum
  args: {x: "T[..., n]"}
  returns: {y: "T[..., n]"}
  dtypes: *floats
  grad_order: 0
  formula: y[i] = y[i - 1] + x[i] if i > 0 else x[i]

- op: dot
  args: {a: "T[..., n]", b: "T[..., n]"}
  returns: {y: "T[...]"}
  dtypes: *floats
  grad_order: 0
  formula: y = sum(a[i] * b[i] for i in range(n))

- op: reduce_int_sum
  args: {x: "int64[..., n]"}
  returns: {y: "int64[...]"}
  grad_order: 0
  formula: y = sum(x[i] for i in range(n))

- op: reduce_int_prod
  args: {x: "int64[..., n]"}
  returns: {y: "int64[...]"}
  grad_order: 0
  formula: y = prod(x[i] for i in range(n))

- op: reduce_int_max
  args: {x: "int64[..., n]"}
  returns: {y: "int64[...]"}
  grad_order: 0
  formula: y = max(x[i] for i in range(n))

- op: reduce_int_min
  args: {x: "int64[..., n]"}
  returns: {y: "int64[...]"}
  grad_order: 0
  formula: y = min(x[i] for i in range(n))

- op: reduce_int_argmax
  args: {x: "int64[..., n]"}
  returns: {y: "int64[...]"}
  grad_order: 0
  formula: y = argmax(x[i] for i in range(n))

- op: reduce_int_argmin
  args: {x: "int64[..., n]"}
  returns: {y: "int64[...]"}
  grad_order: 0
  formula: y = argmin(x[i] for i in range(n))

- op: int_cumsum
  args: {x: "int64[..., n]"}
  returns: {y: "int64[..., n]"}
  grad_order: 0
  formula: y[i] = y[i - 1] + x[i] if i > 0 else x[i]

- op: int_dot
  args: {a: "int64[..., n]", b: "int64[..., n]"}
  returns: {y: "int64[...]"}
  grad_order: 0
  formula: y = sum(a[i] * b[i] for i in range(n))

- op: reduce_any
  args: {x: "bool[..., n]"}
  returns: {y: "bool[...]"}
  grad_order: 0
  formula: y = any(x[i] for i in range(n))

- op: reduce_all
  args: {x: "bool[..., n]"}
  returns: {y: "bool[...]"}
  grad_order: 0
  formula: y = all(x[i] for i in range(n))

- op: columns_sum
  args: {x: "T[..., n, m]"}
  returns: {y: "T[..., m]"}
  dtypes: *floats
  grad_order: 0
  formula: y[j] = sum(x[i, j] for i in range(n))

- op: columns_mean
  args: {x: "T[..., n, m]"}
  returns: {y: "T[..., m]"}
  dtypes: *floats
  grad_order: 0
  formula: y[j] = mean(x[i, j] for i in range(n))

- op: columns_max
  args: {x: "T[..., n, m]"}
  returns: {y: "T[..., m]"}
  dtypes: *floats
  grad_order: 0
  formula: y[j] = max(x[i, j] for i in range(n))

- op: columns_min
  args: {x: "T[..., n, m]"}
  returns: {y: "T[..., m]"}
  dtypes: *floats
  grad_order: 0
  formula: y[j] = min(x[i, j] for i in range(n))

- op: columns_dot
  args: {a: "T[..., n]", b: "T[..., n, m]"}
  returns: {y: "T[..., m]"}
  dtypes: *floats
  grad_order: 0
  formula: y[j] = sum(a[i] * b[i, j] for i in range(n))

- op: columns_int_sum
  args: {x: "int64[..., n, m]"}
  returns: {y: "int64[..., m]"}
  grad_order: 0
  formula: y[j] = sum(x[i, j] for i in range(n))

- op: columns_int_max
  args: {x: "int64[..., n, m]"}
  returns: {y: "int64[..., m]"}
  grad_order: 0
  formula: y[j] = max(x[i, j] for i in range(n))

- op: columns_int_min
  args: {x: "int64[..., n, m]"}
  returns: {y: "int64[..., m]"}
  grad_order: 0
  formula: y[j] = min(x[i, j] for i in range(n))
