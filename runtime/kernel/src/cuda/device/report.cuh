// How a kernel tells the host of an error. The layout is that of `Report` in the ABI.

namespace opsmith {

enum { INDEX, ZERO_DIVISION, NEGATIVE_EXPONENT, FAILED = 7, BAD_VALUE, BAD_INDEX };

struct Report {
  unsigned state, kind, axis, text_length;
  u64 tag;
  i64 value, size;
  char text[216];
};

// Fills in the report at `address`, unless another thread was first.
OPSMITH_INLINE void report(u64 address, u64 tag, int kind, int axis, i64 value, i64 size, const char* text) {
  volatile Report* out = (volatile Report*)address;
  if (out->state != 0 || atomicCAS((unsigned*)address, 0u, 1u) != 0) return;
  unsigned length = 0;
  for (; length < sizeof(out->text) && text[length]; ++length) out->text[length] = text[length];
  out->kind = kind;
  out->axis = axis;
  out->text_length = length;
  out->tag = tag;
  out->value = value;
  out->size = size;
  __threadfence_system();
  out->state = 2;
}

// A thread's first error. Sites are the checks of an op, numbered from 1.
struct Fault {
  int site = 0;
  i64 value = 0;

  OPSMITH_INLINE void set(int where, i64 what) { site = where, value = what; }

  // As one number, for an error that counts only if its element is read. The value saturates at 40 bits.
  OPSMITH_INLINE i64 postponed() const {
    constexpr i64 MOST = (1LL << 39) - 1;
    return (value < -MOST ? -MOST : value > MOST ? MOST : value) * (1 << 24) + site;
  }

  OPSMITH_INLINE void recall(i64 postponed) { set(int(postponed & 0xffffff), postponed >> 24); }
};

OPSMITH_INLINE bool is_outside(i64 index, i64 size) { return index < 0 || index >= size; }

}  // namespace opsmith
