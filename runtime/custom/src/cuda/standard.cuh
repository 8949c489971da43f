// The parts of the standard library that a kernel's signature needs. NVRTC has no standard headers.

typedef signed char int8_t;
typedef unsigned char uint8_t;
typedef short int16_t;
typedef unsigned short uint16_t;
typedef int int32_t;
typedef unsigned uint32_t;
typedef long long int64_t;
typedef unsigned long long uint64_t;

#define INFINITY __int_as_float(0x7f800000)
#define NAN __int_as_float(0x7fc00000)

namespace std {

using ::int8_t, ::uint8_t, ::int16_t, ::uint16_t, ::int32_t, ::uint32_t, ::int64_t, ::uint64_t;
using ::abs, ::fabs, ::sqrt, ::cbrt, ::hypot, ::pow, ::fma, ::fmod, ::fmin, ::fmax, ::min, ::max;
using ::exp, ::exp2, ::expm1, ::log, ::log2, ::log10, ::log1p, ::erf, ::erfc;
using ::sin, ::cos, ::tan, ::asin, ::acos, ::atan, ::atan2, ::sinh, ::cosh, ::tanh;
using ::floor, ::ceil, ::trunc, ::round, ::rint, ::nearbyint;
using ::copysign, ::signbit, ::isnan, ::isinf, ::isfinite;

template <class T> class optional {
 public:
  OPSMITH_INLINE optional() : held(), is_held(false) {}
  OPSMITH_INLINE optional(T value) : held(value), is_held(true) {}

  OPSMITH_INLINE bool has_value() const { return is_held; }
  OPSMITH_INLINE explicit operator bool() const { return is_held; }
  OPSMITH_INLINE const T& operator*() const { return held; }
  OPSMITH_INLINE const T* operator->() const { return &held; }
  template <class U> OPSMITH_INLINE T value_or(U other) const { return is_held ? held : T(other); }

 private:
  T held;
  bool is_held;
};

class string_view {
 public:
  OPSMITH_INLINE string_view() : text(""), length(0) {}
  OPSMITH_INLINE string_view(const char* text, size_t length) : text(text), length(length) {}
  template <size_t N> OPSMITH_INLINE string_view(const char (&text)[N]) : text(text), length(N - 1) {}

  OPSMITH_INLINE const char* data() const { return text; }
  OPSMITH_INLINE size_t size() const { return length; }
  OPSMITH_INLINE char operator[](size_t at) const { return text[at]; }

  OPSMITH_INLINE friend bool operator==(string_view a, string_view b) {
    if (a.length != b.length) return false;
    for (size_t at = 0; at < a.length; ++at) {
      if (a[at] != b[at]) return false;
    }
    return true;
  }

  OPSMITH_INLINE friend bool operator!=(string_view a, string_view b) { return !(a == b); }

 private:
  const char* text;
  size_t length;
};

}  // namespace std
