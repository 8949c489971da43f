# Names and text that could break the Rust or Python that is generated from them.

- op: quoted
  doc: "Ends \"\"\" in \\N{x} {{ 1 }} {% if %} \"# */ \u202e \0 é 🙂\n  and \\\""
  args:
    x: T[...]
    mode: 'Literal["a\"b", "{{ c }}\\", "_math."] = "{{ c }}\\"'
  returns:
    y: T[...]
  formula: y = x if mode == "a\"b" else -x
  grad_order: 0

- op: float
  args:
    x: T[...]
    _float: float = inf
    _math: float = -inf
    _library: float | None = None
    int: int = -3
    bool: bool = True
  returns:
    y: T[...]
  formula: y = max(min(x + int, _float), _math)
  grad_order: 0

- op: library
  args:
    self: T[...]
  returns:
    _hidden: T[...]
    count: T[...]
    _0: T[...]
    _make: T[...]
  formula: |
    _hidden = self + 1
    count = self + 2
    _0 = self + 3
    _make = self + 4
  grad_order: 0

- op: σ
  args:
    fn: T[...]
    type: T[...] | None = None
  returns:
    tuple: T[...]
    crate: T[...]
  formula: |
    tuple = fn
    crate = fn if type is None else type
  grad_order: 0

- op: LibraryResult
  args:
    x: T[...]
  returns:
    y: T[...]
  formula: y = _halve(x)
  grad_order: 0

- op: _halve
  args:
    x: T[...]
  returns:
    y: T[...]
  formula: y = x / 2
  grad_order: 0
