- op: edit_distance
  doc: The Levenshtein distance of two strings.
  args:
    a: I[..., n]
    b: I[..., m]
  returns:
    distance: I[...]
  formula: |
    cost: int[n + 1, m + 1]
    cost[i, j] = i + j if i == 0 or j == 0 else min(
        cost[i - 1, j] + 1, cost[i, j - 1] + 1, cost[i - 1, j - 1] + (a[i - 1] != b[j - 1]))
    distance = cost[n, m]
