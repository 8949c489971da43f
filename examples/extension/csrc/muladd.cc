#include "opsmith_ops.h"

template <typename T>
T muladd(T a, T b, double c) {
  return a * b + static_cast<T>(c);
}
