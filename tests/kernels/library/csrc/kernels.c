#include "opsmith_ops.h"

#define T float
#define TYPED(name) name##_float32
#include "generic.h"
#undef T
#undef TYPED

#define T double
#define TYPED(name) name##_float64
#include "generic.h"

const char* c_positive_places(opsmith_view_float32 x, opsmith_mut_int64 places, int64_t* k) {
  for (int64_t i = 0; i < x.shape[0]; ++i) {
    if (x.data[i] > 0) places.data[(*k)++] = i;
  }
  return NULL;
}

const char* c_fragile(float x, float* y) {
  *y = x;
  return x < 0 ? "it is negative" : NULL;
}

#define STORE(C)                                                                               \
  const char* c_store_##C(opsmith_mut_##C cache, opsmith_mut_##C mirror, opsmith_view_float32 x, \
                          bool reports, opsmith_mut_float32 old) {                             \
    for (int64_t i = 0; i < x.shape[0]; ++i) {                                                 \
      if (reports) old.data[i] = opsmith_from_##C(cache.data[i]);                              \
      cache.data[i] = opsmith_to_##C(x.data[i]);                                               \
      if (mirror.data) mirror.data[i] = opsmith_to_##C(-x.data[i]);                            \
    }                                                                                          \
    return NULL;                                                                               \
  }
STORE(float16)
STORE(float8_e4m3fn)
STORE(float8_e5m2)
