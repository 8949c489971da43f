- op: histogram
  doc: Counts and weighs the values of the whole batch, in equal bins from -2 to 2.
  args:
    x: T[...]
    weight: T[...]
    bins: int
  returns:
    counts: int64[bins]
    mass: T[bins]
  formula: |
    slot = int(floor((x + 2) / 4 * bins))
    if 0 <= slot < bins:
        counts[slot] += 1
        mass[slot] += weight
