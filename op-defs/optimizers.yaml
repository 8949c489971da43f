# Updates of parameters, in one pass over them.

- op: adamw_step
  doc: |
    One step of `torch.optim.AdamW`. The first has `step=1`, and averages of zero.

    The averages may have another dtype than the parameter, such as float32 beside bfloat16.
  dtypes:
    S: [float32, float64, bfloat16, float16]
  args:
    param: T[...]
    grad: T[...]
    exp_avg: S[...]
    exp_avg_sq: S[...]
    step: int
    lr: float = 1e-3
    beta1: float = 0.9
    beta2: float = 0.999
    eps: float = 1e-8
    weight_decay: float = 1e-2
  returns:
    param_out: T[...]
    exp_avg_out: S[...]
    exp_avg_sq_out: S[...]
  requires: [step > 0, 0 <= beta1 < 1, 0 <= beta2 < 1]
  inplace: {param_out: param, exp_avg_out: exp_avg, exp_avg_sq_out: exp_avg_sq}
  grad_order: 0
  formula: |
    exp_avg_out = beta1 * exp_avg + (1 - beta1) * grad
    exp_avg_sq_out = beta2 * exp_avg_sq + (1 - beta2) * grad ** 2
    spread = sqrt(exp_avg_sq_out) * rsqrt(1 - beta2 ** step) + eps
    param_out = (1 - lr * weight_decay) * param - lr / (1 - beta1 ** step) * exp_avg_out / spread
