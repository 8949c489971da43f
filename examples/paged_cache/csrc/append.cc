#include <stdexcept>
#include <string>

#include "opsmith_ops.h"

using opsmith::View;

static int64_t checked(int64_t index, int64_t size, const std::string& what) {
  if (index >= 0 && index < size) return index;
  throw std::out_of_range(what + " " + std::to_string(index) + " is not in [0, " +
                          std::to_string(size) + ")");
}

template <typename T, typename I>
void append(View<T, 3> cache, View<const T, 2> rows, View<const I, 2> page_table,
            View<const I, 1> lengths) {
  const int64_t page_size = cache.shape[1], sequences = rows.shape[0];
  const auto page_of = [&](int64_t s) {
    const int64_t length = checked(lengths[s], page_table.shape[1] * page_size, "length");
    return checked(page_table(s, length / page_size), cache.shape[0], "page");
  };
  // All is checked before anything is written, so a failed call leaves the cache as it was.
  for (int64_t s = 0; s < sequences; ++s) page_of(s);
  for (int64_t s = 0; s < sequences; ++s) {
    const int64_t page = page_of(s), slot = lengths[s] % page_size;
    for (int64_t i = 0; i < rows.shape[1]; ++i) cache(page, slot, i) = rows(s, i);
  }
}
