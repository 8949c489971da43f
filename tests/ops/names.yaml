# See test_names.py.

- op: fn
  args: {type: "T[..., mut]", self: "T[mut]", crate: float, Self: int, super: bool}
  returns: {impl: "T[..., mut]", ref: "T[...]"}
  formula: |
    let[loop] = type[loop] * self[loop]
    ref = sum(let[match] for match in range(mut))
    impl[unsafe] = let[unsafe] * crate + Self + super

- op: größe
  args: {σ: "T[..., 长]", Σ: "T[长]"}
  returns: {résultat: "T[..., 长]"}
  formula: résultat[ι] = σ[ι] - 2 * Σ[ι]

# Names that generated Rust or Python might want for itself.
- op: KERNEL
  args: {call: "T[..., usize]", _library: "T[usize]", _KERNEL: float, _v1: float, f32: float}
  returns: {count: "T[..., usize]", index: "T[...]"}
  formula: |
    lanes[i0] = call[i0] * _library[i0]
    Some = _KERNEL
    v0 = _v1
    grad_call = f32
    count[batch] = lanes[batch] * Some + v0
    index = grad_call * sum(lanes[scratch] for scratch in range(usize))

- op: kernel
  args: {x: "float32[...]", x_: "float32[...]", _x: "float32[...]", X: "float32[...]"}
  returns: {tuple: "float32[...]"}
  formula: tuple = x + 2 * x_ + 4 * _x + 8 * X

- op: mod
  args: {x: "float32[..., n]", max: float, pi: float}
  returns: {mean: "float32[...]"}
  grad_order: 0
  formula: mean = mean(max(x[i], max) for i in range(n)) + pi

- op: exp
  args: {x: "float32[...]"}
  returns: {y: "float32[...]"}
  grad_order: 0
  formula: y = exp(x) + 1

- op: lib
  args: {x: "float32[...]"}
  returns: {y: "float32[...]"}
  grad_order: 0
  formula: y = exp(x)

- op: quoted
  doc: "Ends \"\"\" and ''' and */ and \"# early, {{ 1 }} {% raw %} {0} C:\\new\\x \\N \u202E é\rx\n\n```\npanic!()\n```\n\"\\"
  args:
    x: float32[...]
    mode: Literal['a"b', "c\\d", "{{e}}", "é\n"] = 'a"b'
  returns: {y: "float32[...]"}
  grad_order: 0
  formula: |
    # A comment with """ and */ and {{ in it.
    y = x + (1 if mode == 'a"b' else 2 if mode == "c\\d" else 3 if mode == "{{e}}" else 4)

# CUDA's and C++'s words, in a grouped axis, a `for` block, a named value and a dtype attribute.
- op: template
  dtypes: {Real: [float32], Größe: [float32, float16]}
  args:
    threadIdx: Real[..., (warpSize, 组)]
    __shared__: Real[warpSize]
    typename: dtype[Größe] = "float32"
  returns: {NULL: "Größe[..., (warpSize, 组)]"}
  formula: |
    frame: float[warpSize, 组]
    Δ: float[warpSize, 组]
    for blockDim in range(warpSize):
      frame[blockDim, this] = threadIdx[blockDim, this] + (Δ[blockDim - 1, this] if blockDim > 0 else 0)
      Δ[blockDim, this] = frame[blockDim, this] * __shared__[blockDim]
    double = sum(task for goto in range(warpSize) for task in [__shared__[goto]])
    NULL[group, vectors] = cast(Δ[group, vectors] + double, typename)
