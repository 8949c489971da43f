# Layers of language models, with the conventions of the libraries that serve them.

- op: rotary_embedding
  doc: |
    Rotates pairs of elements in each head of the query and the key, by each token's position.

    A row of the cache holds the cosines, then the sines. Elements of a head past that length are kept.
    A pair is (i, half + i) if `is_neox`, and otherwise (2 * i, 2 * i + 1).
  args:
    positions: I[...]
    query: T[..., (heads, head_size)]
    key: T[..., (key_heads, head_size)] | None
    head_size: int
    cos_sin_cache: T[max_position, 2 * half]
    is_neox: bool = True
  returns:
    query_out: T[..., (heads, head_size)]
    key_out: T[..., (key_heads, head_size)] if key is not None else None
  requires: [head_size > 0, 2 * half <= head_size]
  inplace: {query_out: query, key_out: key}
  formula: |
    cos: float[half]
    sin: float[half]
    cos[k] = cos_sin_cache[positions, k]
    sin[k] = cos_sin_cache[positions, half + k]
    query_out[h, i] = (
        query[h, i] if i >= 2 * half
        else (query[h, i] * cos[i] - query[h, i + half] * sin[i] if i < half
              else query[h, i] * cos[i - half] + query[h, i - half] * sin[i - half]) if is_neox
        else (query[h, i] * cos[i // 2] - query[h, i + 1] * sin[i // 2] if i % 2 == 0
              else query[h, i] * cos[i // 2] + query[h, i - 1] * sin[i // 2]))
    key_out[h, i] = (
        key[h, i] if i >= 2 * half
        else (key[h, i] * cos[i] - key[h, i + half] * sin[i] if i < half
              else key[h, i] * cos[i - half] + key[h, i - half] * sin[i - half]) if is_neox
        else (key[h, i] * cos[i // 2] - key[h, i + 1] * sin[i // 2] if i % 2 == 0
              else key[h, i] * cos[i // 2] + key[h, i - 1] * sin[i // 2]))

- op: llama_rms_norm
  doc: Scales each row by its root mean square, and rounds it to its dtype before the weight.
  args:
    x: T[..., n]
    weight: T[n]
    eps: float = 1e-6
  returns:
    y: T[..., n]
  formula: |
    rstd = rsqrt(mean(x[i] ** 2 for i in range(n)) + eps)
    y[i] = weight[i] * cast(x[i] * rstd, T)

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
