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

- op: splitmix
  doc: A hash whose constants take all 64 bits.
  args: {x: "int64[...]"}
  returns: {h: "int64[...]"}
  formula: |
    a = x + 0x9e3779b97f4a7c15
    b = (a ^ a >> 30 & (1 << 34) - 1) * 0xbf58476d1ce4e5b9
    c = 0x94d049bb133111eb * (b ^ b >> 27 & (1 << 37) - 1)
    h = (c ^ c >> 31 & (1 << 33) - 1) & 0xffffffffffffffff
