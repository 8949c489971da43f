// What a kernel in C is given. It needs no framework. Include opsmith_ops.h, which includes this.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

// The 16-bit floats. Convert them to compute. Each rounding is to nearest, with ties to even.
typedef struct { uint16_t bits; } opsmith_float16;
typedef struct { uint16_t bits; } opsmith_bfloat16;
// The 8-bit floats, likewise. A value beyond the largest becomes the largest.
typedef struct { uint8_t bits; } opsmith_float8_e4m3fn;
typedef struct { uint8_t bits; } opsmith_float8_e5m2;

// One batch element of a tensor with core axes. `data` is NULL for None. `strides` counts elements,
// and is row-major unless the tensor is listed in `skip_transform`. `wanted` is false for a gradient
// that nobody asked for, which the kernel may then leave alone.
#define OPSMITH_VIEWS(dtype, T)                                                                     \
  typedef struct { const T* data; const int64_t *shape, *strides; bool wanted; } opsmith_view_##dtype; \
  typedef struct { T* data; const int64_t *shape, *strides; bool wanted; } opsmith_mut_##dtype;
OPSMITH_VIEWS(bool, bool)
OPSMITH_VIEWS(int8, int8_t)
OPSMITH_VIEWS(uint8, uint8_t)
OPSMITH_VIEWS(int16, int16_t)
OPSMITH_VIEWS(int32, int32_t)
OPSMITH_VIEWS(int64, int64_t)
OPSMITH_VIEWS(float8_e4m3fn, opsmith_float8_e4m3fn)
OPSMITH_VIEWS(float8_e5m2, opsmith_float8_e5m2)
OPSMITH_VIEWS(float16, opsmith_float16)
OPSMITH_VIEWS(bfloat16, opsmith_bfloat16)
OPSMITH_VIEWS(float32, float)
OPSMITH_VIEWS(float64, double)
#undef OPSMITH_VIEWS

static inline float opsmith_bits_to_float(uint32_t bits) {
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

static inline double opsmith_bits_to_double(int64_t bits) {
  double value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

static inline uint32_t opsmith_float_to_bits(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

static inline uint32_t opsmith_shift_rounding(uint32_t bits, int count) {
  return (bits + ((1u << (count - 1)) - 1) + ((bits >> count) & 1)) >> count;
}

static inline float opsmith_from_bfloat16(opsmith_bfloat16 half) {
  return opsmith_bits_to_float((uint32_t)half.bits << 16);
}

static inline opsmith_bfloat16 opsmith_to_bfloat16(float value) {
  uint32_t bits = opsmith_float_to_bits(value);
  bool is_nan = (bits & 0x7fffffff) > 0x7f800000;
  opsmith_bfloat16 half = {(uint16_t)(is_nan ? 0x7fc0 : opsmith_shift_rounding(bits, 16))};
  return half;
}

static inline float opsmith_from_float16(opsmith_float16 half) {
  const uint32_t rebias = (127 - 15) << 23, magnitude = half.bits & 0x7fff;
  float value = magnitude < 0x0400
                    ? (float)magnitude * 0x1p-24f
                    : opsmith_bits_to_float((magnitude << 13) + (magnitude < 0x7c00 ? 1 : 2) * rebias);
  return half.bits & 0x8000 ? -value : value;
}

static inline opsmith_float16 opsmith_to_float16(float value) {
  const uint32_t rebias = (127 - 15) << 23, bits = opsmith_float_to_bits(value);
  uint32_t magnitude = bits & 0x7fffffff;
  if (magnitude > 0x7f800000) {
    magnitude = 0x7e00;
  } else if (magnitude < rebias + (1 << 23)) {
    // The floats just above one half are spaced as the subnormal float16s are.
    magnitude = opsmith_float_to_bits(opsmith_bits_to_float(magnitude) + 0.5f) - 0x3f000000;
  } else {
    magnitude = opsmith_shift_rounding(magnitude - rebias, 13);
    if (magnitude > 0x7c00) magnitude = 0x7c00;
  }
  opsmith_float16 half = {(uint16_t)(magnitude | ((bits >> 16) & 0x8000))};
  return half;
}

// `fraction` is a number of bits, and `last` is the code of the largest value.
static inline uint8_t opsmith_float8_code(float value, int fraction, uint32_t last) {
  const int dropped = 23 - fraction;
  const uint32_t rebias = (128u - (64 >> fraction)) << 23, bits = opsmith_float_to_bits(value);
  const uint32_t magnitude = bits & 0x7fffffff;
  // The floats just above this anchor are spaced as the subnormal codes are.
  const float anchor = opsmith_bits_to_float(rebias + ((uint32_t)(dropped + 1) << 23));
  const uint32_t code = magnitude < rebias + (1 << 23)
                            ? opsmith_float_to_bits(opsmith_bits_to_float(magnitude) + anchor) -
                                  opsmith_float_to_bits(anchor)
                            : opsmith_shift_rounding(magnitude - rebias, dropped);
  if (magnitude > 0x7f800000) return 0x7f;
  return (uint8_t)((code > last ? last : code) | ((bits >> 24) & 0x80));
}

static inline float opsmith_from_float8_e4m3fn(opsmith_float8_e4m3fn small) {
  const int code = small.bits & 0x7f, sign = (small.bits & 0x80) << 8;
  opsmith_float16 scaled = {(uint16_t)(sign | (code == 0x7f ? 0x7e00 : code << 7))};
  return opsmith_from_float16(scaled) * 256;
}

static inline opsmith_float8_e4m3fn opsmith_to_float8_e4m3fn(float value) {
  opsmith_float8_e4m3fn small = {opsmith_float8_code(value, 3, 0x7e)};
  return small;
}

static inline float opsmith_from_float8_e5m2(opsmith_float8_e5m2 small) {
  opsmith_float16 half = {(uint16_t)(small.bits << 8)};
  return opsmith_from_float16(half);
}

static inline opsmith_float8_e5m2 opsmith_to_float8_e5m2(float value) {
  opsmith_float8_e5m2 small = {opsmith_float8_code(value, 2, 0x7b)};
  return small;
}

// The rest serves the generated shims. Its layouts are those of block.rs in the crate opsmith-custom.

typedef struct {
  char* data;
  ptrdiff_t step;
  const int64_t *shape, *strides;
  int64_t value;
  bool present, wanted;
} opsmith_slot;

enum { OPSMITH_FAILED = 7, OPSMITH_BAD_VALUE = 8, OPSMITH_BAD_INDEX = 9 };

typedef struct opsmith_block {
  size_t rows;
  const opsmith_slot* slots;
  void (*fail)(const struct opsmith_block*, uint32_t kind, const char* text, size_t length);
  void (*deliver)(const struct opsmith_block*, size_t port, const char* data, const int64_t* shape,
                  const int64_t* strides);
} opsmith_block;

#define OPSMITH_VIEW(View, slot, row)                                                               \
  ((View){slot.present ? (void*)(slot.data + (ptrdiff_t)row * slot.step) : NULL, slot.shape,        \
          slot.strides, slot.wanted})

static inline bool opsmith_failed(const opsmith_block* block, const char* error) {
  if (error) block->fail(block, OPSMITH_FAILED, error, strlen(error));
  return error != NULL;
}
