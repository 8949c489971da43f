#include "opsmith_ops.h"

template <typename T>
__device__ T muladd(T a, T b, double c) {
  return a * b + static_cast<T>(c);
}
