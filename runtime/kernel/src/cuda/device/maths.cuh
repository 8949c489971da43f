// The language's functions. They have the names and the meanings of the kernel crate's `real` and `int`.

namespace opsmith {

#define OPSMITH_COMPARISONS \
  template <class T> OPSMITH_INLINE bool lt(T a, T b) { return a < b; } \
  template <class T> OPSMITH_INLINE bool le(T a, T b) { return a <= b; } \
  template <class T> OPSMITH_INLINE bool gt(T a, T b) { return a > b; } \
  template <class T> OPSMITH_INLINE bool ge(T a, T b) { return a >= b; } \
  template <class T> OPSMITH_INLINE bool eq(T a, T b) { return a == b; } \
  template <class T> OPSMITH_INLINE bool ne(T a, T b) { return a != b; }

// All of these wrap. A kernel checks for a zero divisor and a negative exponent first.
namespace integer {

OPSMITH_COMPARISONS
OPSMITH_INLINE i64 add(i64 a, i64 b) { return i64(u64(a) + u64(b)); }
OPSMITH_INLINE i64 sub(i64 a, i64 b) { return i64(u64(a) - u64(b)); }
OPSMITH_INLINE i64 mul(i64 a, i64 b) { return i64(u64(a) * u64(b)); }
OPSMITH_INLINE i64 neg(i64 x) { return sub(0, x); }
OPSMITH_INLINE i64 min(i64 a, i64 b) { return b < a ? b : a; }
OPSMITH_INLINE i64 max(i64 a, i64 b) { return a < b ? b : a; }
OPSMITH_INLINE i64 abs(i64 x) { return x < 0 ? neg(x) : x; }
OPSMITH_INLINE i64 sign(i64 x) { return (x > 0) - (x < 0); }

OPSMITH_INLINE i64 bit_and(i64 a, i64 b) { return a & b; }
OPSMITH_INLINE i64 bit_or(i64 a, i64 b) { return a | b; }
OPSMITH_INLINE i64 bit_xor(i64 a, i64 b) { return a ^ b; }
OPSMITH_INLINE i64 shift_left(i64 x, i64 count) { return u64(count) < 64 ? i64(u64(x) << count) : 0; }
OPSMITH_INLINE i64 shift_right(i64 x, i64 count) { return x >> (u64(count) < 64 ? count : 63); }

OPSMITH_INLINE i64 cast(i64 x, i64 dtype) {
  const i64 highest = dtype == UINT8 ? 255 : LARGEST >> (64 - 8 * bytes_of(int(dtype)));
  return min(max(x, dtype == UINT8 ? 0 : ~highest), highest);
}

OPSMITH_INLINE i64 floor_div(i64 a, i64 b) {
  if (b == 0 || b == -1) return mul(a, b);
  const i64 quotient = a / b;
  return quotient - (quotient * b != a && (a ^ b) < 0);
}

OPSMITH_INLINE i64 floor_mod(i64 a, i64 b) { return sub(a, mul(floor_div(a, b), b)); }

OPSMITH_INLINE i64 pow(i64 base, i64 exponent) {
  i64 result = 1;
  for (; exponent > 0; exponent >>= 1, base = mul(base, base)) {
    if (exponent & 1) result = mul(result, base);
  }
  return result;
}

}  // namespace integer

namespace real {

OPSMITH_COMPARISONS

#define OPSMITH_UNARY(NAME, C) \
  OPSMITH_INLINE float NAME(float x) { return ::C##f(x); } \
  OPSMITH_INLINE double NAME(double x) { return ::C(x); }
#define OPSMITH_BINARY(NAME, C) \
  OPSMITH_INLINE float NAME(float a, float b) { return ::C##f(a, b); } \
  OPSMITH_INLINE double NAME(double a, double b) { return ::C(a, b); }

OPSMITH_UNARY(abs, fabs) OPSMITH_UNARY(sqrt, sqrt) OPSMITH_UNARY(rsqrt, rsqrt)
OPSMITH_UNARY(exp, exp) OPSMITH_UNARY(expm1, expm1)
OPSMITH_UNARY(log, log) OPSMITH_UNARY(log1p, log1p) OPSMITH_UNARY(near_log2, log2)
OPSMITH_UNARY(sin, sin) OPSMITH_UNARY(cos, cos) OPSMITH_UNARY(tan, tan)
OPSMITH_UNARY(tanh, tanh) OPSMITH_UNARY(atan, atan) OPSMITH_UNARY(erf, erf) OPSMITH_UNARY(erfc, erfc)
OPSMITH_UNARY(floor, floor) OPSMITH_UNARY(ceil, ceil) OPSMITH_UNARY(round, rint)
OPSMITH_BINARY(atan2, atan2) OPSMITH_BINARY(near_pow, pow) OPSMITH_BINARY(copy_sign, copysign)

OPSMITH_INLINE float mul_add(float a, float b, float c) { return ::fmaf(a, b, c); }
OPSMITH_INLINE double mul_add(double a, double b, double c) { return ::fma(a, b, c); }
OPSMITH_INLINE double infinity() { return __longlong_as_double(0x7ff0000000000000LL); }
OPSMITH_INLINE double not_a_number() { return __longlong_as_double(0x7ff8000000000000LL); }

template <class T> OPSMITH_INLINE bool is_nan(T x) { return x != x; }
template <class T> OPSMITH_INLINE bool is_inf(T x) { return abs(x) == T(infinity()); }
template <class T> OPSMITH_INLINE T min(T a, T b) { return b != b || b < a ? b : a; }
template <class T> OPSMITH_INLINE T max(T a, T b) { return b != b || b > a ? b : a; }
template <class T> OPSMITH_INLINE T sign(T x) { return abs(x) > 0 ? copy_sign(T(1), x) : abs(x); }
template <class T> OPSMITH_INLINE T chain(T gradient, T slope) { return gradient == 0 ? T(0) : gradient * slope; }
template <class T> OPSMITH_INLINE T softplus(T x) { return max(x, T(0)) + log1p(exp(-abs(x))); }

template <class T> OPSMITH_INLINE T logaddexp(T a, T b) {
  const T top = max(a, b);
  return is_inf(top) ? top : top + log1p(exp(-abs(a - b)));
}

// CUDA does not promise that these two are exact at powers of two.
template <class T> OPSMITH_INLINE T log2(T x) {
  const bool is_power = (__double_as_longlong(double(x)) & 0xfffffffffffffLL) == 0;
  return is_power ? round(near_log2(x)) : near_log2(x);
}

template <class T> OPSMITH_INLINE T pow(T base, T exponent) {
  if (base == 2 && exponent == round(exponent) && abs(exponent) <= 1023) {
    return T(__longlong_as_double(exponent == -1023 ? 1LL << 51 : (i64(exponent) + 1023) << 52));
  }
  return near_pow(base, exponent);
}

template <class T> OPSMITH_INLINE i64 to_int(T x) {
  constexpr T LIMIT = T(9223372036854775808.0);
  return x != x ? 0 : x >= LIMIT ? LARGEST : x <= -LIMIT ? SMALLEST : i64(x);
}

template <class T> OPSMITH_INLINE T cast(T x, i64 dtype) {
#define OPSMITH_CAST(DTYPE, S) if (dtype == DTYPE) return widen<T>(narrow<S>(x));
  OPSMITH_FLOATS(OPSMITH_CAST)
  return x;
}

// Python's `%` and `//`, except that a zero divisor follows IEEE 754.
template <class T> OPSMITH_INLINE T floor_mod(T a, T b) {
  const double rest = ::fmod(double(a), double(b));
  return T(copy_sign(rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest, double(b)));
}

template <class T> OPSMITH_INLINE T floor_div(T a, T b) {
  if (b == 0) return a / b;
  const double rest = ::fmod(double(a), double(b)), whole = round((a - rest) / b);
  return T(copy_sign(rest != 0 && (rest < 0) != (b < 0) ? whole - 1 : whole, double(a) / b));
}

}  // namespace real

// A divisor that does not change in a loop. Its reciprocal serves where both are normal numbers.
template <class T> struct Divisor {
  T divisor, reciprocal;
  bool is_normal;

  static OPSMITH_INLINE Divisor of(T divisor) {
    constexpr T SMALLEST_NORMAL = T(sizeof(T) == 4 ? 1.1754943508222875e-38 : 2.2250738585072014e-308);
    const T magnitude = real::abs(divisor);
    return {divisor, 1 / divisor, magnitude >= SMALLEST_NORMAL && magnitude <= 1 / SMALLEST_NORMAL};
  }

  OPSMITH_INLINE T divide(T x) const { return is_normal ? x * reciprocal : x / divisor; }
};

// The reductions. `step` follows each step of the loop, with the number of terms that it may have added.
template <class T> struct Sum {
  T block = 0;
  double total = 0;
  int terms = 0;
  bool has_total = false;

  static OPSMITH_INLINE T combine(T a, T b) { return a + b; }
  OPSMITH_INLINE void add(T term) { block += term; }
  OPSMITH_INLINE void add(T a, T b) { block = real::mul_add(a, b, block); }
  OPSMITH_INLINE T value() const { return has_total ? T(total + block) : block; }

  // Short blocks keep a long sum accurate, and leave few operations in float64.
  OPSMITH_INLINE void step(int count) {
    if ((terms += count) >= 64) total += block, block = 0, terms = 0, has_total = true;
  }
};

#define OPSMITH_FOLD(NAME, T, IDENTITY, COMBINE) \
  template <> struct NAME<T> { \
    T so_far = T(IDENTITY); \
    static OPSMITH_INLINE T combine(T a, T b) { return COMBINE; } \
    OPSMITH_INLINE void add(T term) { so_far = combine(so_far, term); } \
    OPSMITH_INLINE void step(int) {} \
    OPSMITH_INLINE T value() const { return so_far; } \
  };
#define OPSMITH_REAL_FOLDS(T) \
  OPSMITH_FOLD(Prod, T, 1, a * b) \
  OPSMITH_FOLD(Max, T, -real::infinity(), real::max(a, b)) \
  OPSMITH_FOLD(Min, T, real::infinity(), real::min(a, b))

template <class T> struct Prod;
template <class T> struct Max;
template <class T> struct Min;
OPSMITH_REAL_FOLDS(float)
OPSMITH_REAL_FOLDS(double)
OPSMITH_FOLD(Sum, i64, 0, integer::add(a, b))
OPSMITH_FOLD(Prod, i64, 1, integer::mul(a, b))
OPSMITH_FOLD(Max, i64, SMALLEST, integer::max(a, b))
OPSMITH_FOLD(Min, i64, LARGEST, integer::min(a, b))

}  // namespace opsmith
