# See test_functions.py. Each return is named for the function that gives it.

- op: unary
  args: {x: "T[...]"}
  returns:
    abs: T[...]
    sign: T[...]
    sqrt: T[...]
    rsqrt: T[...]
    exp: T[...]
    expm1: T[...]
    log: T[...]
    log2: T[...]
    log1p: T[...]
    sin: T[...]
    cos: T[...]
    tan: T[...]
    tanh: T[...]
    atan: T[...]
    erf: T[...]
    erfc: T[...]
    sigmoid: T[...]
    softplus: T[...]
  formula: |
    abs = abs(x)
    sign = sign(x)
    sqrt = sqrt(x)
    rsqrt = rsqrt(x)
    exp = exp(x)
    expm1 = expm1(x)
    log = log(x)
    log2 = log2(x)
    log1p = log1p(x)
    sin = sin(x)
    cos = cos(x)
    tan = tan(x)
    tanh = tanh(x)
    atan = atan(x)
    erf = erf(x)
    erfc = erfc(x)
    sigmoid = sigmoid(x)
    softplus = softplus(x)

- op: binary
  args: {a: "T[...]", b: "T[...]"}
  returns: {power: "T[...]", atan2: "T[...]", logaddexp: "T[...]"}
  formula: |
    power = a ** b
    atan2 = atan2(a, b)
    logaddexp = logaddexp(a, b)

- op: literal_powers
  args: {x: "T[...]"}
  returns: {root: "T[...]", inverse_square: "T[...]", twentieth: "T[...]", of_two: "T[...]"}
  grad_order: 0
  formula: |
    root = x ** 0.5
    inverse_square = x ** -2
    twentieth = x ** 20
    of_two = 2.0 ** x

- op: classify
  args: {x: "T[...]"}
  returns: {isnan: "bool[...]", isinf: "bool[...]", truncated: "T[...]"}
  grad_order: 0
  formula: |
    isnan = isnan(x)
    isinf = isinf(x)
    truncated = float(int(x))

- op: row_logsumexp
  args: {x: "T[..., n]"}
  returns: {y: "T[...]"}
  grad_order: 0
  formula: y = logsumexp(x[i] for i in range(n))
