#include <cmath>

#include "opsmith_ops.h"

template <typename T> T grow(T x) { return std::exp(x); }
