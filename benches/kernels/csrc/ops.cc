#include "opsmith_ops.h"

float cpp_muladd(float a, float b, double c) { return a * b + float(c); }
