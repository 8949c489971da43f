# Anchors, merge keys and several documents.
---
- &base
  op: first
  doc: |
    Two lines,
    with "quotes": and # signs.
  args: &args
    y: T[...]
    no: float = 1
    on: bool = True
  returns: {null: "T[...]"}
  formula: null = y * no if on else y
- <<: *base
  op: second
  doc:
  unified: false
- op: third
  args:
    <<: *args
  returns: {true: "T[...]"}
  formula: >
    true = y
    * no
---
op: alone
args: {n: int}
returns: {out: "I[n]"}
formula: "out[i] = i"
...
