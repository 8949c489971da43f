- op: searches
  doc: Counts of bools, and searches that may stop early, with lanes along them, across them and in neither.
  args:
    x: T[..., m, n]
    level: float
  returns:
    above: int64[..., m]
    is_in_row: bool[..., m]
    is_whole_column: bool[..., n]
    is_in_odd_rows: bool[...]
    top: int64[..., m]
    is_first: bool[..., n]
  grad_order: 0
  formula: |
    above[i] = sum(x[i, j] > level for j in range(n)) + sum(x[i, j] < 0 for j in range(min(i, n)))
    is_in_row[i] = any(x[i, j] > level for j in range(n)) and not all(x[i, j] > -1 for j in range(n))
    is_whole_column[j] = all(x[i, j] < 1 for i in range(m))
    is_in_odd_rows = any(x[i, j] > 1.5 for i in range(m) if i % 2 == 1 for j in range(n) if j != i)
    top[i] = max(int(x[i, j] > 1) for j in range(min(i, n)))
    is_first[j] = m > 0 and not any(is_first[k] and x[0, k] > x[0, j] + 1 for k in range(j))

- op: checked_search
  doc: A bad subscript raises even after a term has settled the answer.
  args:
    x: T[n]
    ids: I[m]
  returns:
    found: bool[()]
  grad_order: 0
  formula: found = any(x[ids[k]] > 0 for k in range(m))
