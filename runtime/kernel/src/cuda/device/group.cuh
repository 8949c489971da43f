// The threads that work on one point of a kernel's grid, and how they share its loops.
//
// A group is the x axis of a block: a power of two, up to 512. Groups of up to 32 threads share a block,
// and even a warp. A larger one is a block of its own.

// The first 128 bytes are for folds. Each group's slab follows.
extern __shared__ __align__(16) unsigned char opsmith_shared[];

namespace opsmith {

struct Group {
  unsigned lane, size, mask;

  OPSMITH_INLINE Group() : lane(threadIdx.x), size(blockDim.x) {
    mask = size >= 32 ? 0xffffffffu : ((1u << size) - 1) << (threadIdx.y * size & 31);
  }

  OPSMITH_INLINE u64 number() const { return u64(blockIdx.x) * blockDim.y + threadIdx.y; }
  OPSMITH_INLINE u64 count() const { return u64(gridDim.x) * blockDim.y; }

  // The group's own shared memory, at `offset` in its slab. A negative offset means that there is none.
  OPSMITH_INLINE char* on_chip(i64 slab_bytes, i64 offset) const {
    return (char*)opsmith_shared + (128 + threadIdx.y * int(slab_bytes) + int(offset));
  }

  OPSMITH_INLINE void sync() const {
    if (size > 32) __syncthreads();
    else if (size > 1) __syncwarp(mask);
  }

  OPSMITH_INLINE bool any(bool holds) const {
    return size > 32 ? __syncthreads_or(holds) != 0 : size > 1 ? __any_sync(mask, holds) != 0 : holds;
  }

  // Combines the threads' results. All get the same bits, so they go on to take the same branches.
  template <class F> OPSMITH_INLINE auto fold(const F& own) const {
    auto value = own.value();
    if (size == 1) return value;
    for (unsigned apart = (size < 32 ? size : 32) / 2; apart > 0; apart /= 2) {
      value = F::combine(value, __shfl_xor_sync(mask, value, apart));
    }
    if (size <= 32) return __shfl_sync(mask, value, threadIdx.y * size & 31);
    auto* of_warps = (decltype(value)*)opsmith_shared;
    if (lane % 32 == 0) of_warps[lane / 32] = value;
    __syncthreads();
    value = of_warps[0];
    for (unsigned warp = 1; warp < size / 32; ++warp) value = F::combine(value, of_warps[warp]);
    __syncthreads();
    return value;
  }
};

// Takes a number apart, one axis at a time from the innermost.
struct Digits {
  u64 rest;

  OPSMITH_INLINE i64 take(u64 length) {
    const u64 whole = rest;
    rest = (whole | length) >> 32 ? whole / length : unsigned(whole) / unsigned(length);
    return i64(whole - rest * length);
  }
};

OPSMITH_INLINE u64 steps_between(i64 start, i64 stop) { return stop > start ? u64(stop) - u64(start) : 0; }

// One thread's turns at a loop that `threads` share. Each turn is a pack of up to WIDTH neighbouring steps.
template <int WIDTH, bool IS_RAGGED> struct TurnsOf {
  i64 start;
  u64 steps, at, stride;
  int turn = 0;

  OPSMITH_INLINE TurnsOf(i64 start, i64 stop, u64 thread, u64 threads)
      : start(start), steps(steps_between(start, stop)), at(thread * WIDTH), stride(threads * WIDTH) {}

  OPSMITH_INLINE bool remain() const { return at < steps; }
  OPSMITH_INLINE void advance() { at += stride, ++turn; }
  OPSMITH_INLINE i64 first() const { return i64(u64(start) + at); }
  OPSMITH_INLINE int count() const { return !IS_RAGGED || steps - at >= WIDTH ? WIDTH : int(steps - at); }
};

// A long reduction over few points is cut into parts, and a second launch folds their results.
enum { WHOLE, PARTIAL, FINISH };

// What a launch says of itself.
struct Grid {
  u64 points, parts, phase;
  u64* partials;
  i64 slab_bytes;
  u64 report, tag;

  // Each group takes one task at a time: a point, or one part of it.
  OPSMITH_INLINE u64 tasks() const { return phase == PARTIAL ? points * parts : points; }

  template <class T> OPSMITH_INLINE T& partial(int reduction, u64 part, u64 point) const {
    return *(T*)(partials + (reduction * parts + part) * points + point);
  }
};

}  // namespace opsmith
