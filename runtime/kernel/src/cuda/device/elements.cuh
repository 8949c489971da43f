// Dtypes, and the conversions between them. NVRTC has no standard headers, so nothing is included.

// A kernel uses only some of what these files and its generator name.
#pragma nv_diag_suppress 177, 550

#define OPSMITH_INLINE __device__ __forceinline__

typedef long long i64;
typedef unsigned long long u64;

namespace opsmith {

// As in the ABI. ANY stands for a dtype that is known only at run time.
enum { BOOL, INT8, UINT8, INT16, INT32, INT64, FLOAT16, BFLOAT16, FLOAT32, FLOAT64, E4M3, E5M2, ANY = 15 };

constexpr i64 LARGEST = 0x7fffffffffffffffLL;
constexpr i64 SMALLEST = -LARGEST - 1;

struct Flag { unsigned char byte; };
struct Half { unsigned short bits; };
struct Brain { unsigned short bits; };
template <int FRACTION_BITS, int LARGEST_CODE> struct Float8 {
  static constexpr int FRACTION = FRACTION_BITS, LAST = LARGEST_CODE, BIAS = (64 >> FRACTION_BITS) - 1;
  unsigned char bits;
};
typedef Float8<3, 0x7e> FourThree;
typedef Float8<2, 0x7b> FiveTwo;

#define OPSMITH_INTEGERS(X) \
  X(BOOL, Flag) X(INT8, signed char) X(UINT8, unsigned char) X(INT16, short) X(INT32, int) X(INT64, i64)
#define OPSMITH_FLOATS(X) \
  X(FLOAT16, Half) X(BFLOAT16, Brain) X(FLOAT32, float) X(FLOAT64, double) X(E4M3, FourThree) X(E5M2, FiveTwo)

template <int DTYPE> struct Storage { typedef unsigned char Type; };
#define OPSMITH_STORAGE(DTYPE, S) template <> struct Storage<DTYPE> { typedef S Type; };
OPSMITH_INTEGERS(OPSMITH_STORAGE)
OPSMITH_FLOATS(OPSMITH_STORAGE)

template <class A, class B> constexpr bool IS_SAME = false;
template <class A> constexpr bool IS_SAME<A, A> = true;
template <class S> constexpr bool IS_FLOAT8 = IS_SAME<S, FourThree> || IS_SAME<S, FiveTwo>;

#ifdef __CUDA_ARCH__
OPSMITH_INLINE float opsmith_half_to_float(unsigned short bits) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
  return value;
}

OPSMITH_INLINE unsigned short opsmith_float_to_half(float value) {
  unsigned short bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}
#endif

OPSMITH_INLINE unsigned short float_to_brain(float value) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  unsigned short bits;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
#else
  const unsigned bits = __float_as_uint(value);
  return value != value ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
#endif
}

// An 8-bit float is a float16 with fewer bits of fraction, and in one format a smaller exponent.
template <class S> OPSMITH_INLINE float from_float8(S stored) {
  const unsigned code = stored.bits & 0x7f;
  const bool is_nan = S::FRACTION == 3 && code > S::LAST;
  const unsigned half = (stored.bits & 0x80) << 8 | (is_nan ? 0x7e00 : code << (10 - S::FRACTION));
  return opsmith_half_to_float((unsigned short)half) * float(1 << (15 - S::BIAS));
}

template <class S> OPSMITH_INLINE S to_float8(float value) {
  constexpr unsigned DROPPED = 23 - S::FRACTION, LOWEST = (128 - S::BIAS) << 23;
  const unsigned bits = __float_as_uint(value), magnitude = bits & 0x7fffffff;
  unsigned code = (magnitude - (LOWEST - (1 << 23)) + (1 << (DROPPED - 1)) - 1 + (magnitude >> DROPPED & 1)) >> DROPPED;
  // At this anchor, floats have the spacing of the subnormal codes.
  constexpr unsigned ANCHOR = LOWEST + (DROPPED << 23);
  if (magnitude < LOWEST) code = __float_as_uint(__uint_as_float(magnitude) + __uint_as_float(ANCHOR)) - ANCHOR;
  code = code > S::LAST ? unsigned(S::LAST) : code;
  return S{(unsigned char)(value != value ? 0x7f : code | (bits >> 24 & 0x80))};
}

// A float that rounds to half precision, or less, as the value itself would: an inexact one is made odd.
template <class T> OPSMITH_INLINE float before_halving(T value) {
  const float nearest = float(value);
  if constexpr (IS_SAME<T, double>) {
    const unsigned bits = __float_as_uint(nearest);
    if (value == value && double(nearest) != value && (bits & 1) == 0) {
      const bool is_beyond = value < 0 ? double(nearest) < value : double(nearest) > value;
      return __uint_as_float(is_beyond ? bits - 1 : bits + 1);
    }
  }
  return nearest;
}

// A stored element as a bool, an i64, a float or a double.
template <class T, class S> OPSMITH_INLINE T widen(S stored) {
  if constexpr (IS_SAME<S, Flag>) return T(stored.byte != 0);
  else if constexpr (IS_SAME<S, Half>) return T(opsmith_half_to_float(stored.bits));
  else if constexpr (IS_SAME<S, Brain>) return T(__uint_as_float(unsigned(stored.bits) << 16));
  else if constexpr (IS_FLOAT8<S>) return T(from_float8(stored));
  else return T(stored);
}

// The other way. It rounds once, or saturates.
template <class S, class T> OPSMITH_INLINE S narrow(T value) {
  if constexpr (IS_SAME<S, Flag>) return Flag{value != T(0)};
  else if constexpr (IS_SAME<S, Half>) return Half{opsmith_float_to_half(before_halving(value))};
  else if constexpr (IS_SAME<S, Brain>) return Brain{float_to_brain(before_halving(value))};
  else if constexpr (IS_FLOAT8<S>) return to_float8<S>(before_halving(value));
  else if constexpr (IS_SAME<S, float> || IS_SAME<S, double> || IS_SAME<S, i64>) return S(value);
  else {
    constexpr bool IS_UNSIGNED = IS_SAME<S, unsigned char>;
    constexpr i64 HIGH = (1LL << (8 * sizeof(S) - !IS_UNSIGNED)) - 1, LOW = IS_UNSIGNED ? 0 : -HIGH - 1;
    const i64 whole = i64(value);
    return S(whole < LOW ? LOW : whole > HIGH ? HIGH : whole);
  }
}

OPSMITH_INLINE int bytes_of(int dtype) {
  if (dtype <= UINT8 || dtype >= E4M3) return 1;
  return dtype == INT32 || dtype == FLOAT32 ? 4 : dtype == INT64 || dtype == FLOAT64 ? 8 : 2;
}

// An element of any dtype, at any address. These two are slow, and shared by all their callers.
template <class T> __device__ __noinline__ T load_any(const char* at, int dtype) {
  const int bytes = bytes_of(dtype);
  u64 bits = 0;
  if (u64(at) & (bytes - 1)) {
    for (int byte = 0; byte < bytes; ++byte) bits |= u64((unsigned char)at[byte]) << 8 * byte;
  } else {
    bits = bytes == 4 ? *(const unsigned*)at : bytes == 2 ? *(const unsigned short*)at
         : bytes == 8 ? *(const u64*)at : *(const unsigned char*)at;
  }
#define OPSMITH_WIDEN(DTYPE, S) \
  if (dtype == DTYPE) { S stored; memcpy(&stored, &bits, sizeof(S)); return widen<T>(stored); }
  if constexpr (!IS_SAME<T, i64>) { OPSMITH_FLOATS(OPSMITH_WIDEN) }
  OPSMITH_INTEGERS(OPSMITH_WIDEN)
  return T(0);
}

template <class T> __device__ __noinline__ void store_any(char* at, int dtype, T value) {
  const int bytes = bytes_of(dtype);
  u64 bits = 0;
#define OPSMITH_NARROW(DTYPE, S) \
  if (dtype == DTYPE) { const S stored = narrow<S>(value); memcpy(&bits, &stored, sizeof(S)); }
  OPSMITH_FLOATS(OPSMITH_NARROW)
  if constexpr (IS_SAME<T, i64> || IS_SAME<T, bool>) { OPSMITH_INTEGERS(OPSMITH_NARROW) }
  if (bytes == 1 || u64(at) & (bytes - 1)) {
    for (int byte = 0; byte < bytes; ++byte) at[byte] = char(bits >> 8 * byte);
  } else if (bytes == 4) {
    *(unsigned*)at = unsigned(bits);
  } else if (bytes == 2) {
    *(unsigned short*)at = (unsigned short)bits;
  } else {
    *(u64*)at = bits;
  }
}

}  // namespace opsmith
