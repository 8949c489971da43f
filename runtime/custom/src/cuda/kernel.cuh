// What a hand-written kernel is given. It mirrors opsmith.hpp, so that one function can serve both.

namespace opsmith {

namespace shim {

// Where this launch reports an error. Each thread stores the same two values before it starts.
__shared__ u64 report_address, report_tag;

__device__ __noinline__ void fail(int kind, const char* text) {
  report(report_address, report_tag, kind, 0, 0, 0, text);
}

OPSMITH_INLINE char* append(char* to, const char* text) {
  while (*text) *to++ = *text++;
  return to;
}

OPSMITH_INLINE char* append(char* to, i64 number) {
  if (number < 0) *to++ = '-';
  const u64 magnitude = number < 0 ? 0 - u64(number) : u64(number);
  u64 unit = 1;
  while (magnitude / unit >= 10) unit *= 10;
  for (; unit > 0; unit /= 10) *to++ = char('0' + magnitude / unit % 10);
  return to;
}

__device__ __noinline__ void fail_at(i64 index, i64 size) {
  char text[80];
  *append(append(append(append(text, "index "), index), " is out of range for size "), size) = 0;
  fail(BAD_INDEX, text);
}

// Stands for an element that is out of range, so that no tensor's memory is touched.
template <class T> OPSMITH_INLINE T& nowhere() {
  __shared__ __align__(8) unsigned char bytes[8];
  for (int at = 0; at < 8; ++at) bytes[at] = 0;
  return *reinterpret_cast<T*>(bytes);
}

}  // namespace shim

// These make the call raise a RuntimeError, a ValueError or an IndexError. The thread goes on.
OPSMITH_INLINE void fail(const char* text) { shim::fail(FAILED, text); }
OPSMITH_INLINE void fail_value(const char* text) { shim::fail(BAD_VALUE, text); }
OPSMITH_INLINE void fail_index(const char* text) { shim::fail(BAD_INDEX, text); }

// A float of 8 or 16 bits, which converts to and from `float`. So its arithmetic is done in `float`.
template <class Stored> struct Narrow {
  decltype(Stored::bits) bits;

  Narrow() = default;
  OPSMITH_INLINE Narrow(float value) : bits(narrow<Stored>(value).bits) {}
  OPSMITH_INLINE operator float() const { return widen<float>(Stored{bits}); }

  OPSMITH_INLINE Narrow& operator+=(float other) { return *this = float(*this) + other; }
  OPSMITH_INLINE Narrow& operator-=(float other) { return *this = float(*this) - other; }
  OPSMITH_INLINE Narrow& operator*=(float other) { return *this = float(*this) * other; }
  OPSMITH_INLINE Narrow& operator/=(float other) { return *this = float(*this) / other; }
};

using float16 = Narrow<Half>;
using bfloat16 = Narrow<Brain>;
using float8_e4m3fn = Narrow<FourThree>;
using float8_e5m2 = Narrow<FiveTwo>;

// One batch element of a tensor with N core axes. It is row-major, unless the tensor is listed in
// `skip_transform`. Only `at` checks its indices.
template <class T, int N> struct View {
  T* data;
  int64_t shape[N];
  // In elements.
  int64_t strides[N];
  // False for a gradient that nobody asked for, which the kernel may then leave alone.
  bool wanted;

  // The number of elements.
  OPSMITH_INLINE int64_t size() const {
    int64_t count = 1;
    for (int axis = 0; axis < N; ++axis) count *= shape[axis];
    return count;
  }

  OPSMITH_INLINE int64_t size(int axis) const { return shape[axis]; }

  template <class... Index> OPSMITH_INLINE T& operator()(Index... indices) const {
    static_assert(sizeof...(Index) == N, "a view takes one index for each core axis");
    const int64_t all[] = {int64_t(indices)...};
    int64_t offset = 0;
    for (int axis = 0; axis < N; ++axis) offset += all[axis] * strides[axis];
    return data[offset];
  }

  OPSMITH_INLINE T& operator[](int64_t index) const { return (*this)(index); }

  // An index out of range makes the call raise an IndexError, and gives an element of no tensor.
  template <class... Index> OPSMITH_INLINE T& at(Index... indices) const {
    static_assert(sizeof...(Index) == N, "a view takes one index for each core axis");
    const int64_t all[] = {int64_t(indices)...};
    for (int axis = 0; axis < N; ++axis) {
      if (is_outside(all[axis], shape[axis])) {
        shim::fail_at(all[axis], shape[axis]);
        return shim::nowhere<T>();
      }
    }
    return (*this)(indices...);
  }
};

// As a kernel's first parameter, it asks that the threads of one block share each batch element.
struct Block {
  static constexpr int size = OPSMITH_THREADS;
  // This thread's place, from 0 to `size`.
  int rank;

  // Every thread must call this. Each gets the same result, whatever the order in which they run.
  template <class T, class Combine> OPSMITH_INLINE T reduce(T value, Combine combine) const {
    __shared__ T values[size];
    values[rank] = value;
    __syncthreads();
    for (int half = size / 2; half > 0; half /= 2) {
      if (rank < half) values[rank] = combine(values[rank], values[rank + half]);
      __syncthreads();
    }
    const T result = values[0];
    __syncthreads();
    return result;
  }

  template <class T> OPSMITH_INLINE T sum(T value) const { return reduce(value, Add<T>()); }

 private:
  template <class T> struct Add {
    OPSMITH_INLINE T operator()(T a, T b) const { return a + b; }
  };
};

// As a kernel's first parameter, it asks that all threads of the launch share each batch element.
struct Grid {
  int64_t rank, size;
};

// CUDA's `atomicAdd` takes no signed 64-bit integer. This gives the value before the addition.
OPSMITH_INLINE int64_t atomic_add(int64_t& target, int64_t term) {
  return int64_t(atomicAdd(reinterpret_cast<u64*>(&target), u64(term)));
}

}  // namespace opsmith
