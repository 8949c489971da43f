// What a kernel in C++ is given. It needs no framework. Include opsmith_ops.h, which includes this.
#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

#include "opsmith.h"

namespace opsmith {

// A 16-bit float, which converts to and from `float`. So its arithmetic is done in `float`.
template <bool IS_BRAIN>
struct Half {
  uint16_t bits;

  Half() = default;
  Half(float value)
      : bits(IS_BRAIN ? opsmith_to_bfloat16(value).bits : opsmith_to_float16(value).bits) {}
  operator float() const {
    return IS_BRAIN ? opsmith_from_bfloat16({bits}) : opsmith_from_float16({bits});
  }

  Half& operator+=(float other) { return *this = float(*this) + other; }
  Half& operator-=(float other) { return *this = float(*this) - other; }
  Half& operator*=(float other) { return *this = float(*this) * other; }
  Half& operator/=(float other) { return *this = float(*this) / other; }
};

using float16 = Half<false>;
using bfloat16 = Half<true>;

// An 8-bit float, likewise. A value beyond the largest becomes the largest.
template <bool IS_E5M2>
struct Float8 {
  uint8_t bits;

  Float8() = default;
  Float8(float value)
      : bits(IS_E5M2 ? opsmith_to_float8_e5m2(value).bits : opsmith_to_float8_e4m3fn(value).bits) {}
  operator float() const {
    return IS_E5M2 ? opsmith_from_float8_e5m2({bits}) : opsmith_from_float8_e4m3fn({bits});
  }

  Float8& operator+=(float other) { return *this = float(*this) + other; }
  Float8& operator-=(float other) { return *this = float(*this) - other; }
  Float8& operator*=(float other) { return *this = float(*this) * other; }
  Float8& operator/=(float other) { return *this = float(*this) / other; }
};

using float8_e4m3fn = Float8<false>;
using float8_e5m2 = Float8<true>;

// One batch element of a tensor with N core axes. It is row-major, unless the tensor is listed in
// `skip_transform`. Only `at` checks its indices.
template <typename T, int N>
struct View {
  T* data;
  int64_t shape[N];
  // In elements.
  int64_t strides[N];
  // False for a gradient that nobody asked for, which the kernel may then leave alone.
  bool wanted;

  View(const opsmith_slot& slot, size_t row, bool is_dense)
      : data(reinterpret_cast<T*>(slot.data + ptrdiff_t(row) * slot.step)), wanted(slot.wanted) {
    for (int axis = 0; axis < N; ++axis) {
      shape[axis] = slot.shape[axis];
      // A stride that the compiler knows lets the kernel's inner loop vectorise.
      strides[axis] = is_dense && axis == N - 1 ? 1 : slot.strides[axis];
    }
  }

  // The number of elements.
  int64_t size() const {
    int64_t count = 1;
    for (int64_t length : shape) count *= length;
    return count;
  }

  int64_t size(int axis) const { return shape[axis]; }

  template <typename... Index>
  T& operator()(Index... indices) const {
    static_assert(sizeof...(Index) == N, "a view takes one index for each core axis");
    int64_t offset = 0;
    int axis = 0;
    ((offset += int64_t(indices) * strides[axis++]), ...);
    return data[offset];
  }

  T& operator[](int64_t index) const { return (*this)(index); }

  // Throws std::out_of_range, which becomes an IndexError.
  template <typename... Index>
  T& at(Index... indices) const {
    int axis = 0;
    (check(int64_t(indices), shape[axis++]), ...);
    return (*this)(indices...);
  }

 private:
  static void check(int64_t index, int64_t length) {
    if (index >= 0 && index < length) return;
    throw std::out_of_range("index " + std::to_string(index) + " is out of range for size " +
                            std::to_string(length));
  }
};

// For the generated shims, inside a `catch`.
inline void report_exception(const opsmith_block* block) noexcept {
  auto fail = [block](uint32_t kind, const char* text) {
    block->fail(block, kind, text, strlen(text));
  };
  try {
    throw;
  } catch (const std::out_of_range& error) {
    fail(OPSMITH_BAD_INDEX, error.what());
  } catch (const std::invalid_argument& error) {
    fail(OPSMITH_BAD_VALUE, error.what());
  } catch (const std::domain_error& error) {
    fail(OPSMITH_BAD_VALUE, error.what());
  } catch (const std::exception& error) {
    fail(OPSMITH_FAILED, error.what());
  } catch (const std::string& text) {
    fail(OPSMITH_FAILED, text.c_str());
  } catch (const char* text) {
    fail(OPSMITH_FAILED, text ? text : "");
  } catch (...) {
    fail(OPSMITH_FAILED, "the kernel threw something that is no std::exception");
  }
}

}  // namespace opsmith
