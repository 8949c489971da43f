- op: pack_signs
  doc: One bit for each element, and each byte's Gray code.
  args:
    x: T[..., (n, 8)]
  returns:
    signs: uint8[..., n]
    gray: uint8[..., n]
  formula: |
    signs[i] = sum((x[i, k] < 0) << k for k in range(8))
    gray[i] = ~(signs[i] ^ signs[i] >> 1) & 255

- op: two_bit_matvec
  doc: Multiplies by a matrix of signed 2-bit weights, four to a byte.
  args:
    packed: uint8[m, n]
    x: T[..., (n, 4)]
  returns:
    y: T[..., m]
  formula: y[r] += ((packed[r, i] * 37 >> 2 * k & 3 ^ 2) - 2) * x[i, k]
