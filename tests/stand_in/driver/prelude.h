// What NVRTC declares by itself, for the host's compiler. It comes before each kernel's source.
#pragma once

struct uint3 { unsigned x, y, z; };

enum class Collective { SyncWarp, Shuffle, Ballot };

extern "C" {
extern uint3 threadIdx, blockIdx, blockDim, gridDim;
extern unsigned char stand_in_dynamic_shared[];

// Waits for the block, and counts the threads whose `vote` is not 0.
int stand_in_barrier(int vote, int line);
// Waits for the lanes of `mask`. A shuffle gives the `value` of the lane `source`.
unsigned long long stand_in_collective(Collective kind, unsigned mask, unsigned long long value, int source, int line);
[[noreturn]] void stand_in_trap(int line);

float opsmith_half_to_float(unsigned short bits);
unsigned short opsmith_float_to_half(float value);
}

// What the driver needs to know of a compiled kernel.
struct StandInKernel {
    void (*run)(const void *parameter);
    unsigned long parameter_bytes;
    unsigned most_threads;
    // Gives an address in the calling thread's copy of the static shared memory.
    char *(*anchor)();
};

#ifndef STAND_IN_DRIVER

#define __global__
#define __device__
#define __host__
#define __constant__
#define __grid_constant__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
// That makes it static, and puts it in a segment of its own, which the driver poisons for each block.
#define __shared__ thread_local
#define STAND_IN_LINE int line = __builtin_LINE()

typedef unsigned long size_t;
constexpr int warpSize = 32;

extern "C" void *memcpy(void *to, const void *from, size_t bytes);
extern "C" int printf(const char *format, ...);

namespace stand_in {
template <class To, class From> inline To bits(From from) {
    union { unsigned long long zero; From from; To to; } both{0};
    both.from = from;
    return both.to;
}

inline int lane() { return (threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z)) % 32; }

template <class T> inline T shuffle(unsigned mask, T value, int source, int line) {
    return bits<T>(stand_in_collective(Collective::Shuffle, mask, bits<unsigned long long>(value), source, line));
}

template <class T> struct Same { using Type = T; };
template <class P> P parameter_of(void (*)(P));
constexpr unsigned first(unsigned threads, unsigned = 0, unsigned = 0) { return threads; }
}

inline void __syncthreads(STAND_IN_LINE) { stand_in_barrier(0, line); }
inline int __syncthreads_count(int vote, STAND_IN_LINE) { return stand_in_barrier(vote, line); }
inline int __syncthreads_or(int vote, STAND_IN_LINE) { return stand_in_barrier(vote, line) != 0; }
inline int __syncthreads_and(int vote, STAND_IN_LINE) { return stand_in_barrier(!vote, line) == 0; }
inline void __syncwarp(unsigned mask = ~0u, STAND_IN_LINE) { stand_in_collective(Collective::SyncWarp, mask, 0, 0, line); }
inline unsigned __ballot_sync(unsigned mask, int vote, STAND_IN_LINE) { return stand_in_collective(Collective::Ballot, mask, vote != 0, 0, line); }
inline int __any_sync(unsigned mask, int vote, STAND_IN_LINE) { return __ballot_sync(mask, vote, line) != 0; }
inline int __all_sync(unsigned mask, int vote, STAND_IN_LINE) { return __ballot_sync(mask, !vote, line) == 0; }
inline void __threadfence_block() {}
inline void __threadfence() {}
inline void __threadfence_system() {}
[[noreturn]] inline void __trap(STAND_IN_LINE) { stand_in_trap(line); }

template <class T> inline T __shfl_sync(unsigned mask, T value, int source, int width = 32, STAND_IN_LINE) {
    return stand_in::shuffle(mask, value, (stand_in::lane() & -width) | (source & (width - 1)), line);
}
template <class T> inline T __shfl_xor_sync(unsigned mask, T value, int flip, int width = 32, STAND_IN_LINE) {
    int own = stand_in::lane(), source = own ^ (flip & 31);
    return stand_in::shuffle(mask, value, source > (own | (width - 1)) ? own : source, line);
}
template <class T> inline T __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = 32, STAND_IN_LINE) {
    int own = stand_in::lane(), source = own + (delta & 31);
    return stand_in::shuffle(mask, value, source > (own | (width - 1)) ? own : source, line);
}
template <class T> inline T __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = 32, STAND_IN_LINE) {
    int own = stand_in::lane(), source = own - (delta & 31);
    return stand_in::shuffle(mask, value, source < (own & -width) ? own : source, line);
}

// Only one thread runs at a time.
#define STAND_IN_ATOMIC(name, result) \
    template <class T> inline T name(T *at, typename stand_in::Same<T>::Type value) { T old = *at; *at = result; return old; }
STAND_IN_ATOMIC(atomicAdd, old + value)
STAND_IN_ATOMIC(atomicExch, value)
STAND_IN_ATOMIC(atomicOr, old | value)
STAND_IN_ATOMIC(atomicAnd, old & value)
STAND_IN_ATOMIC(atomicMax, old > value ? old : value)
STAND_IN_ATOMIC(atomicMin, old < value ? old : value)
template <class T> inline T atomicCAS(T *at, typename stand_in::Same<T>::Type expected, typename stand_in::Same<T>::Type value) {
    T old = *at;
    if (old == expected) *at = value;
    return old;
}

template <class T> inline T __ldg(const T *at) { return *at; }
inline unsigned __float_as_uint(float x) { return stand_in::bits<unsigned>(x); }
inline int __float_as_int(float x) { return stand_in::bits<int>(x); }
inline float __uint_as_float(unsigned x) { return stand_in::bits<float>(x); }
inline float __int_as_float(int x) { return stand_in::bits<float>(x); }
inline long long __double_as_longlong(double x) { return stand_in::bits<long long>(x); }
inline double __longlong_as_double(long long x) { return stand_in::bits<double>(x); }
inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
inline unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) { return (unsigned __int128)a * b >> 64; }

#define STAND_IN_UNARY(name) \
    extern "C" double name(double); extern "C" float name##f(float); \
    inline float name(float x) { return name##f(x); }
#define STAND_IN_BINARY(name) \
    extern "C" double name(double, double); extern "C" float name##f(float, float); \
    inline float name(float x, float y) { return name##f(x, y); }
STAND_IN_UNARY(fabs) STAND_IN_UNARY(sqrt) STAND_IN_UNARY(cbrt)
STAND_IN_UNARY(exp) STAND_IN_UNARY(exp2) STAND_IN_UNARY(expm1)
STAND_IN_UNARY(log) STAND_IN_UNARY(log2) STAND_IN_UNARY(log10) STAND_IN_UNARY(log1p)
STAND_IN_UNARY(sin) STAND_IN_UNARY(cos) STAND_IN_UNARY(tan)
STAND_IN_UNARY(asin) STAND_IN_UNARY(acos) STAND_IN_UNARY(atan)
STAND_IN_UNARY(sinh) STAND_IN_UNARY(cosh) STAND_IN_UNARY(tanh)
STAND_IN_UNARY(erf) STAND_IN_UNARY(erfc)
STAND_IN_UNARY(floor) STAND_IN_UNARY(ceil) STAND_IN_UNARY(trunc)
STAND_IN_UNARY(round) STAND_IN_UNARY(rint) STAND_IN_UNARY(nearbyint)
STAND_IN_BINARY(pow) STAND_IN_BINARY(atan2) STAND_IN_BINARY(hypot) STAND_IN_BINARY(fmod)
STAND_IN_BINARY(fmin) STAND_IN_BINARY(fmax) STAND_IN_BINARY(copysign)
extern "C" double fma(double, double, double);
extern "C" float fmaf(float, float, float);
inline float fma(float a, float b, float c) { return fmaf(a, b, c); }
inline double rsqrt(double x) { return 1 / sqrt(x); }
inline float rsqrtf(float x) { return 1 / sqrt((double)x); }
inline float rsqrt(float x) { return rsqrtf(x); }
template <class T> inline bool isnan(T x) { return x != x; }
template <class T> inline bool isinf(T x) { return __builtin_isinf(x); }
template <class T> inline bool isfinite(T x) { return __builtin_isfinite(x); }
template <class T> inline bool signbit(T x) { return __builtin_signbit(x); }
template <class T> inline T abs(T x) { return x <= 0 ? 0 - x : x; }
template <class A, class B> inline auto min(A a, B b) { return b < a || a != a ? b : a; }
template <class A, class B> inline auto max(A a, B b) { return b > a || a != a ? b : a; }

#define STAND_IN_VECTORS(name, T) \
    struct __align__(2 * sizeof(T)) name##2 { T x, y; }; \
    struct __align__(16) name##4 { T x, y, z, w; }; \
    inline name##2 make_##name##2(T x, T y) { return {x, y}; } \
    inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
STAND_IN_VECTORS(float, float) STAND_IN_VECTORS(double, double)
STAND_IN_VECTORS(int, int) STAND_IN_VECTORS(uint, unsigned)

// It follows the source.
#define STAND_IN_EXPORT(entry, ...) \
    namespace stand_in { \
    using Parameter = decltype(parameter_of(::entry)); \
    thread_local char anchor; \
    __attribute__((no_sanitize("kernel-address"))) void run(const void *words) { ::entry(*(const Parameter *)words); } \
    } \
    extern "C" __attribute__((visibility("default"))) const StandInKernel stand_in_kernel = { \
        stand_in::run, sizeof(stand_in::Parameter), stand_in::first(__VA_ARGS__), [] { return &stand_in::anchor; }};

#endif
