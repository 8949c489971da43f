// The two conversions that a kernel makes with inline PTX on a GPU.

#include <algorithm>
#include <cmath>

#include "state.h"

float opsmith_half_to_float(unsigned short bits) {
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    float size = exponent == 31 ? (fraction ? NAN : INFINITY)
                 : exponent     ? float(1024 + fraction) * float(1 << exponent) * 0x1p-25f
                                : float(fraction) * 0x1p-24f;
    return bits >> 15 ? -size : size;
}

unsigned short opsmith_float_to_half(float value) {
    if (std::isnan(value)) return 0x7fff;
    int sign = std::signbit(value) << 15;
    float size = std::fabs(value);
    if (size >= 65520) return sign | 0x7c00;
    // A fraction that rounds up to the next power of two carries into the exponent.
    int exponent = std::ilogb(std::max(size, 0x1p-14f));
    return sign | (((exponent + 14) << 10) + int(std::nearbyint(std::ldexp(size, 10 - exponent))));
}
