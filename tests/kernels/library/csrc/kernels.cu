// Each function does what the CPU kernel of its op does, unless it says otherwise.

#include <cmath>

#include "device.cuh"
#include "opsmith_ops.h"
#include "csrc/device.cuh" /* A second time, by another path. What follows is a comment:
#include "kernels.cc"
*/

using opsmith::Block;
using opsmith::Grid;
using opsmith::View;

// One thread for each element

template <typename T>
__device__ T axpy(T x, T y, double a) {
  return T(a) * x + y;
}

template <typename I>
__device__ void divide(I a, I b, I& quotient, I& remainder, bool& is_exact) {
  if (b == 0) return opsmith::fail("no quotient");
  quotient = a / b;
  remainder += a % b;
  is_exact = remainder == 0;
}

template <typename T>
__device__ T pick(T x, std::optional<bool> keep, std::optional<double> other, bool negate,
                  std::string_view mode) {
  if (!keep.value_or(true)) x = other.value_or(0);
  if (mode == "squäre\"d") x *= x;
  return negate ? -x : x;
}

template <typename T>
__device__ T product(T a, T b) {
  return a * b;
}

template <typename T>
__device__ void _product_grad(T a, T b, T grad_y, T& grad_a, T& grad_b) {
  grad_a = grad_y * b;
  grad_b = grad_y * a;
}

template <typename T>
__device__ void untouched_result(View<const T, 1>, View<T, 1>, T&) {}

template <typename T, typename I>
__device__ void accumulate(View<T, 1> table, int64_t& calls, T value, I slot) {
  table.at(slot) += value;
  ++calls;
}

template <typename T>
__device__ void decay(T& x, T rate) {
  x *= rate;
}

template <typename T>
__device__ void inspect(View<const T, 2> raw, View<const T, 2> plain, T& total,
                        View<int64_t, 1> of_raw, View<int64_t, 1> of_plain) {
  double sum = 0, weight = 0;
  for (int64_t i = 0; i < raw.shape[0]; ++i) {
    for (int64_t j = 0; j < raw.shape[1]; ++j) sum += raw(i, j) * ++weight;
  }
  total = sum;
  describe(raw, of_raw);
  describe(plain, of_plain);
}

template <typename T>
__device__ void above(View<const T, 1> x, double threshold, View<T, 1> values,
                      View<int64_t, 1> places, int64_t& k) {
  for (int64_t i = 0; i < x.size(); ++i) {
    if (x[i] > threshold) {
      values[k] = x[i];
      places[k++] = i;
    }
  }
}

__device__ unsigned next_ticket = 0;

template <typename T>
__device__ T ticket(T) {
  return next_ticket++;
}

template <typename T>
__device__ T fragile(T x, std::string_view how) {
  if (x < 0 && how == "error") opsmith::fail("it is negative");
  if (x < 0 && how == "value") opsmith::fail_value("it is negative");
  if (x < 0 && how == "index") opsmith::fail_index("it is negative");
  return x;
}

// Overloads serve as well as a template.
__device__ float only_cuda(float) { return 32; }
__device__ double only_cuda(double) { return 64; }

namespace kernels {

template <typename T>
__device__ T round(T x) {
  return std::floor(x + T(0.5));
}

}  // namespace kernels

// A block for each element

template <typename T>
__device__ void scale_rows(Block block, View<const T, 1> x, View<const T, 1> w,
                           std::optional<View<const T, 1>> bias, View<T, 1> y) {
  for (int64_t i = block.rank; i < x.size(); i += block.size) {
    y[i] = x[i] * w[i] + (bias ? (*bias)[i] : T(0));
  }
}

template <typename T>
__device__ void _scale_rows_grad(Block block, View<const T, 1> x, View<const T, 1> w,
                                 std::optional<View<const T, 1>>, View<const T, 1> grad_y,
                                 View<T, 1> grad_x, View<T, 1> grad_w,
                                 std::optional<View<T, 1>> grad_bias) {
  for (int64_t i = block.rank; i < x.size(); i += block.size) {
    grad_x[i] = grad_y[i] * w[i];
    if (grad_w.wanted) grad_w[i] += grad_y[i] * x[i];
    if (grad_bias) (*grad_bias)[i] += grad_y[i];
  }
}

template <typename T, typename F>
__device__ void totals(Block block, View<const T, 1> x, F& of_row, View<T, 1> of_column,
                       int32_t& positives) {
  F sum = 0;
  for (int64_t i = block.rank; i < x.size(); i += block.size) {
    sum += x[i];
    of_column[i] = x[i];
    if (x[i] > 0) atomicAdd(&positives, 1);
  }
  sum = block.sum(sum);
  if (block.rank == 0) of_row = sum;
}

// The whole grid

template <typename T, typename I>
__device__ void append(Grid grid, View<T, 2> cache, View<const T, 2> rows, View<const I, 1> at) {
  for (int64_t i = grid.rank; i < rows.size(); i += grid.size) {
    cache.at(at[i / rows.shape[1]], i % rows.shape[1]) = rows.data[i];
  }
}

template <typename T>
__device__ int64_t stamp(Grid grid, View<T, 1> x) {
  for (int64_t i = grid.rank; i < x.size(); i += grid.size) x[i] += i;
  return grid.rank == 0 ? reinterpret_cast<int64_t>(x.data) : -1;
}

template <typename T>
__device__ void cpp_corner(Grid grid, View<const T, 2> x, int64_t rows, int64_t columns,
                           View<T, 2> y, int64_t& a, int64_t& b) {
  for (int64_t i = grid.rank; i < x.size(); i += grid.size) y.data[i] = x.data[i];
  if (grid.rank == 0) opsmith::atomic_add(a, rows);
  if (grid.rank == 1) opsmith::atomic_add(b, columns);
}

// Returns that may be None, fp8, dtype attributes and split axes

template <typename C>
__device__ void store(View<C, 1> cache, std::optional<View<C, 1>> mirror, View<const float, 1> x,
                      bool, std::optional<View<float, 1>> old) {
  for (int64_t i = 0; i < x.size(); ++i) {
    if (old) (*old)[i] = cache[i];
    cache[i] = x[i];
    if (mirror) (*mirror)[i] = -x[i];
  }
}

template <typename T, typename Q>
__device__ void shrink(View<const T, 1> x, int64_t per, std::string_view to, bool, View<Q, 1> q,
                       int64_t* count) {
  const float factor = to == "float8_e5m2" ? 2 : 1;
  for (int64_t i = 0; i < x.size(); ++i) q[i] = x[i] / float(i / per + 1) * factor;
  if (count) *count = x.size() / per;
}
