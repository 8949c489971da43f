#pragma once

template <typename T>
__device__ void describe(opsmith::View<const T, 2> view, opsmith::View<int64_t, 1> seen) {
  seen[0] = reinterpret_cast<int64_t>(view.data);
  seen[1] = view.strides[0];
  seen[2] = view.strides[1];
}
