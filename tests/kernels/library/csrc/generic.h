// Included once for each dtype.

const char* TYPED(c_axpy)(T x, T y, double a, T* out) {
  *out = (T)a * x + y;
  return NULL;
}

const char* TYPED(c_pick)(T x, const bool* keep, const double* other, bool negate, const char* mode,
                          T* y) {
  if (keep && !*keep) x = other ? *other : 0;
  if (strcmp(mode, "squäre\"d") == 0) x *= x;
  *y = negate ? -x : x;
  return NULL;
}

const char* TYPED(c_scale_rows)(TYPED(opsmith_view) x, TYPED(opsmith_view) w,
                                TYPED(opsmith_view) bias, TYPED(opsmith_mut) y) {
  for (int64_t i = 0; i < x.shape[0]; ++i) {
    y.data[i] = x.data[i] * w.data[i] + (bias.data ? bias.data[i] : 0);
  }
  return NULL;
}

const char* TYPED(_c_scale_rows_grad)(TYPED(opsmith_view) x, TYPED(opsmith_view) w,
                                      TYPED(opsmith_view) bias, TYPED(opsmith_view) grad_y,
                                      TYPED(opsmith_mut) grad_x, TYPED(opsmith_mut) grad_w,
                                      TYPED(opsmith_mut) grad_bias) {
  for (int64_t i = 0; i < x.shape[0]; ++i) {
    grad_x.data[i] = grad_y.data[i] * w.data[i];
    if (grad_w.wanted) grad_w.data[i] += grad_y.data[i] * x.data[i];
    if (bias.data) grad_bias.data[i] += grad_y.data[i];
  }
  return NULL;
}
