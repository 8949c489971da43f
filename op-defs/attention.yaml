# Rotary position embeddings, and attention in parts.

- op: rope
  doc: |
    Rotates element i of each row with element h + i, by the given angles.

    `rotary_embedding` also has the interleaved layout.
  args:
    x: T[..., 2 * h]
    angle_cos: T[..., h]
    angle_sin: T[..., h]
  returns:
    y: T[..., 2 * h]
  formula: |
    y[i] = (x[i] * angle_cos[i] - x[i + h] * angle_sin[i] if i < h
            else x[i] * angle_cos[i - h] + x[i - h] * angle_sin[i - h])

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

- op: merge_attn_states
  doc: |
    Joins the results of attention over two sets of keys, given the log-sum-exp of each one's scores.

    An infinite log-sum-exp, of either sign, marks a set with no keys, whose result is ignored. Two such give
    zeros and -inf. vLLM keeps them as (heads, tokens), so pass their transposes.
  dtypes:
    S: [float32, float64, bfloat16, float16]
  args:
    prefix: T[..., d]
    prefix_lse: S[...]
    suffix: T[..., d]
    suffix_lse: S[...]
  returns:
    out: T[..., d]
    lse: S[...]
  formula: |
    a = -inf if isinf(prefix_lse) else prefix_lse
    b = -inf if isinf(suffix_lse) else suffix_lse
    lse = logaddexp(a, b)
    out[i] = ((0 if a == -inf else sigmoid(a - b) * prefix[i])
              + (0 if b == -inf else sigmoid(b - a) * suffix[i]))
