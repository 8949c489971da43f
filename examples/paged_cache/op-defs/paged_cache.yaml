- op: append
  doc: |
    Adds one row to each sequence of a paged cache.

    Sequence s has lengths[s] rows so far, and its p-th page is cache[page_table[s, p]].
  args:
    cache: T[pages, page_size, width]
    rows: T[sequences, width]
    page_table: I[sequences, most_pages]
    lengths: I[sequences]
  returns:
    updated: T[pages, page_size, width]
  requires: page_size > 0
  kernel: {cpu: csrc/append.cc}
  # `append_` writes into the cache, which is never copied or cast, whatever its strides.
  inplace: {updated: cache}
  skip_transform: [cache]
