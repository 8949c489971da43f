#include <cmath>

#include "opsmith_ops.h"

using opsmith::View;

template <typename T>
T cpp_axpy(T x, T y, double a) {
  return T(a) * x + y;
}

template <typename T>
T cpp_pick(T x, std::optional<bool> keep, std::optional<double> other, bool negate,
           std::string_view mode) {
  if (!keep.value_or(true)) x = other.value_or(0);
  if (mode == "squäre\"d") x *= x;
  return negate ? -x : x;
}

template <typename T>
void cpp_scale_rows(View<const T, 1> x, View<const T, 1> w, std::optional<View<const T, 1>> bias,
                    View<T, 1> y) {
  for (int64_t i = 0; i < x.size(); ++i) y[i] = x[i] * w[i] + (bias ? (*bias)[i] : 0);
}

template <typename T>
void _cpp_scale_rows_grad(View<const T, 1> x, View<const T, 1> w, std::optional<View<const T, 1>>,
                          View<const T, 1> grad_y, View<T, 1> grad_x, View<T, 1> grad_w,
                          std::optional<View<T, 1>> grad_bias) {
  for (int64_t i = 0; i < x.size(); ++i) {
    grad_x[i] = grad_y[i] * w[i];
    if (grad_w.wanted) grad_w[i] += grad_y[i] * x[i];
    if (grad_bias) (*grad_bias)[i] += grad_y[i];
  }
}

template <typename T>
void cpp_above(View<const T, 1> x, double threshold, View<T, 1> values, View<int64_t, 1> places,
               int64_t& k) {
  for (int64_t i = 0; i < x.size(); ++i) {
    if (x[i] > threshold) {
      values[k] = x[i];
      places[k++] = i;
    }
  }
}

template <typename T>
void _cpp_above_grad(View<const T, 1>, View<const int64_t, 1> places, View<const T, 1> grad_values,
                     View<T, 1> grad_x) {
  for (int64_t i = 0; i < places.size(); ++i) grad_x.at(places[i]) += grad_values[i];
}

namespace kernels {

template <typename T>
void cpp_corner(View<const T, 2> x, int64_t rows, int64_t columns, View<T, 2> y, int64_t& a,
                int64_t& b) {
  for (int64_t i = 0; i < x.size(); ++i) y.data[i] = x.data[i];
  a = rows;
  b = columns;
}

// The standard function rounds a half away from zero.
template <typename T>
T round(T x) {
  return std::floor(x + T(0.5));
}

}  // namespace kernels

template <typename T, typename I>
void cpp_append(View<T, 2> cache, View<const T, 2> rows, View<const I, 1> at) {
  for (int64_t i = 0; i < rows.shape[0]; ++i) {
    for (int64_t j = 0; j < rows.shape[1]; ++j) cache.at(at[i], j) = rows(i, j);
  }
}

template <typename T>
void cpp_decay(T& x, T rate) {
  x *= rate;
}

template <typename T>
static void describe(View<const T, 2> view, View<int64_t, 1> seen) {
  seen[0] = reinterpret_cast<intptr_t>(view.data);
  seen[1] = view.strides[0];
  seen[2] = view.strides[1];
}

template <typename T>
void cpp_inspect(View<const T, 2> raw, View<const T, 2> plain, T& total, View<int64_t, 1> of_raw,
                 View<int64_t, 1> of_plain) {
  double sum = 0, weight = 0;
  for (int64_t i = 0; i < raw.shape[0]; ++i) {
    for (int64_t j = 0; j < raw.shape[1]; ++j) sum += raw(i, j) * ++weight;
  }
  total = sum;
  describe(raw, of_raw);
  describe(plain, of_plain);
}

static double checked(double x, std::string_view how) {
  if (x >= 0) return x;
  std::string text = std::to_string(int(x)) + " is negative";
  if (how == "error") throw std::runtime_error(text);
  if (how == "value") throw std::invalid_argument(text);
  if (how == "index") throw std::out_of_range(text);
  if (how == "text") throw "it is negative";
  throw 7;
}

// Overloads serve as well as a template.
float cpp_fragile(float x, std::string_view how) { return checked(x, how); }
double cpp_fragile(double x, std::string_view how) { return checked(x, how); }

template <typename C>
void cpp_store(View<C, 1> cache, std::optional<View<C, 1>> mirror, View<const float, 1> x,
               bool, std::optional<View<float, 1>> old) {
  for (int64_t i = 0; i < x.size(); ++i) {
    if (old) (*old)[i] = cache[i];
    cache[i] = x[i];
    if (mirror) (*mirror)[i] = -x[i];
  }
}
