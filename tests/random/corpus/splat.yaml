- op: linear_splat
  doc: Shares each point between the two bins beside it. Both updates run in one pass over the points.
  args:
    x: T[..., channels, n]
    place: T[..., n]
    bins: int = 6
  returns:
    y: T[..., channels, bins]
  formula: |
    low[i] = int(floor(place[i]))
    part[i] = place[i] - floor(place[i])
    for c in range(channels):
        for i in range(n):
            if 0 <= low[i] < bins:
                y[c, low[i]] += (1 - part[i]) * x[c, i]
            if -1 <= low[i] < bins - 1:
                y[c, low[i] + 1] += part[i] * x[c, i]
