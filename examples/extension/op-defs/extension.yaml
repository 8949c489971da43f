- op: muladd
  doc: Computes a * b + c.
  args:
    a: T[...]
    b: T[...]
    c: float
  returns:
    out: T[...]
  # The kernels compute the result. The formula gives the gradient, and `opsmith test` its reference.
  formula: out = a * b + c
  kernel: {cpu: csrc/muladd.cc, cuda: csrc/muladd.cu}
