# Elementwise maths, gated activations and softmax.

- op: muladd
  doc: Multiplies two tensors and adds a number.
  args:
    a: T[...]
    b: T[...]
    c: float
  returns:
    out: T[...]
  formula: out = a * b + c

- op: silu
  doc: The input times its own sigmoid.
  args:
    x: T[...]
  returns:
    y: T[...]
  formula: y = x * sigmoid(x)
  grad_order: 2

- op: swiglu
  doc: The gated activation of Llama's feed-forward block.
  args:
    gate: T[...]
    up: T[...]
  returns:
    y: T[...]
  formula: y = silu(gate) * up

- op: silu_and_mul
  doc: Gates the second half of each row by the first.
  args:
    x: T[..., 2 * h]
  returns:
    y: T[..., h]
  formula: y[i] = x[i] * sigmoid(x[i]) * x[h + i]

- op: gelu
  doc: The Gaussian error linear unit.
  args:
    x: T[...]
    approximate: Literal["none", "tanh"] = "none"
  returns:
    y: T[...]
  formula: |
    exact = erf(x / sqrt(2))
    cheap = tanh(sqrt(2 / pi) * (x + 0.044715 * x ** 3))
    y = 0.5 * x * (1 + (cheap if approximate == "tanh" else exact))

- op: geglu
  doc: |
    The gated activation of Gemma's and T5's feed-forward blocks.

    For vLLM's `gelu_and_mul`, pass the two halves of each row. They are not copied.
  args:
    gate: T[...]
    up: T[...]
    approximate: Literal["none", "tanh"] = "none"
  returns:
    y: T[...]
  formula: y = gelu(gate, approximate) * up

- op: softmax
  doc: Turns each row into probabilities.
  args:
    x: T[..., n]
  returns:
    y: T[..., n]
  formula: |
    top = stop_gradient(max(x[i] for i in range(n)))
    e[i] = exp(x[i] - top)
    total = sum(e[i] for i in range(n))
    y[i] = e[i] / total

- op: dropout_add
  doc: Zeroes each element with probability p, scales the others to keep the mean, and adds a residual.
  args:
    x: T[...]
    residual: T[...]
    p: float
    seed: int
  returns:
    y: T[...]
  requires: 0 <= p <= 1
  formula: y = residual + (x * (1 / (1 - p)) if uniform(seed, batch_index) >= p else 0)
