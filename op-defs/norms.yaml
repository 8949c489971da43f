# The plain norms promote their tensors to one dtype, so bfloat16 activations and float32 weights give
# float32. The `mixed_` ones keep the dtype of the activations.

- op: rms_norm
  doc: Scales each row by its root mean square.
  args:
    x: T[..., n]
    weight: T[n]
    eps: float = 1e-6
  returns:
    y: T[..., n]
  formula: |
    rstd = rsqrt(mean(x[i] ** 2 for i in range(n)) + eps)
    y[i] = x[i] * rstd * weight[i]

- op: add_rms_norm
  doc: Adds a residual, then scales each row of the sum by its root mean square.
  args:
    x: T[..., n]
    residual: T[..., n]
    weight: T[n]
    eps: float = 1e-6
  returns:
    y: T[..., n]
    total: T[..., n]
  inplace: {y: x, total: residual}
  formula: |
    total[i] = x[i] + residual[i]
    rstd = rsqrt(mean(total[i] ** 2 for i in range(n)) + eps)
    y[i] = total[i] * rstd * weight[i]

- op: layer_norm
  doc: Gives each row zero mean and unit variance, then scales and shifts it.
  args:
    x: T[..., n]
    weight: T[n]
    bias: T[n] | None = None
    eps: float = 1e-5
  returns:
    y: T[..., n]
  formula: |
    mu = mean(x[i] for i in range(n))
    rstd = rsqrt(mean((x[i] - mu) ** 2 for i in range(n)) + eps)
    y[i] = (x[i] - mu) * rstd * weight[i] + (0 if bias is None else bias[i])

- op: llama_rms_norm
  doc: Scales each row by its root mean square, and rounds it to its dtype before the weight, as `LlamaRMSNorm` does.
  args:
    x: T[..., n]
    weight: T[n]
    eps: float = 1e-6
  returns:
    y: T[..., n]
  formula: |
    rstd = rsqrt(mean(x[i] ** 2 for i in range(n)) + eps)
    y[i] = weight[i] * cast(x[i] * rstd, T)

- op: group_norm
  doc: Gives each group of channels zero mean and unit variance, then scales and shifts each channel.
  args:
    x: T[..., (groups, per), n]
    groups: int
    weight: T[(groups, per)]
    bias: T[(groups, per)]
    eps: float = 1e-5
  returns:
    y: T[..., (groups, per), n]
  requires: groups > 0
  formula: |
    mu[g] = mean(x[g, c, i] for c in range(per) for i in range(n))
    rstd[g] = rsqrt(mean((x[g, c, i] - mu[g]) ** 2 for c in range(per) for i in range(n)) + eps)
    y[g, c, i] = (x[g, c, i] - mu[g]) * rstd[g] * weight[g, c] + bias[g, c]

- op: mixed_rms_norm
  doc: |
    `rms_norm` with a result in the dtype of `x`, whatever that of the weight.

    It scales by `offset + weight`. Gemma's norm has an offset of 1.
  dtypes:
    W: [float32, float64, bfloat16, float16]
  args:
    x: T[..., n]
    weight: W[n]
    eps: float = 1e-6
    offset: float = 0.0
  returns:
    y: T[..., n]
  formula: |
    rstd = rsqrt(mean(x[i] ** 2 for i in range(n)) + eps)
    y[i] = x[i] * rstd * (offset + weight[i])

- op: mixed_add_rms_norm
  doc: |
    `add_rms_norm` with results in the dtype of the activations, whatever that of the weight.

    It scales by `offset + weight`.
  dtypes:
    W: [float32, float64, bfloat16, float16]
  args:
    x: T[..., n]
    residual: T[..., n]
    weight: W[n]
    eps: float = 1e-6
    offset: float = 0.0
  returns:
    y: T[..., n]
    total: T[..., n]
  inplace: {y: x, total: residual}
  formula: |
    total[i] = x[i] + residual[i]
    rstd = rsqrt(mean(total[i] ** 2 for i in range(n)) + eps)
    y[i] = total[i] * rstd * (offset + weight[i])

- op: mixed_layer_norm
  doc: "`layer_norm` with a result in the dtype of `x`, whatever that of the weight and the bias."
  dtypes:
    W: [float32, float64, bfloat16, float16]
  args:
    x: T[..., n]
    weight: W[n]
    bias: W[n] | None = None
    eps: float = 1e-5
  returns:
    y: T[..., n]
  formula: |
    mu = mean(x[i] for i in range(n))
    rstd = rsqrt(mean((x[i] - mu) ** 2 for i in range(n)) + eps)
    y[i] = (x[i] - mu) * rstd * weight[i] + (0 if bias is None else bias[i])
