// Functions of the integer lane. Every one is defined for every argument, and overflow wraps.
#pragma once

#include "math_base.h"

namespace cygrad::math {

CYGRAD_INLINE int64_t wrapping_negate(int64_t x) { return int64_t(0 - uint64_t(x)); }

CYGRAD_INLINE int64_t abs(int64_t x) { return x < 0 ? wrapping_negate(x) : x; }
CYGRAD_INLINE int64_t sign(int64_t x) { return x > 0 ? 1 : x < 0 ? -1 : 0; }
CYGRAD_INLINE int64_t sgn(int64_t x) { return sign(x); }
CYGRAD_INLINE int64_t floor(int64_t x) { return x; }
CYGRAD_INLINE int64_t ceil(int64_t x) { return x; }
CYGRAD_INLINE int64_t trunc(int64_t x) { return x; }
CYGRAD_INLINE int64_t round(int64_t x) { return x; }
CYGRAD_INLINE int64_t conj(int64_t x) { return x; }
CYGRAD_INLINE int64_t real(int64_t x) { return x; }
CYGRAD_INLINE int64_t imag(int64_t) { return 0; }
CYGRAD_INLINE int64_t isnan(int64_t) { return 0; }
CYGRAD_INLINE int64_t isinf(int64_t) { return 0; }
CYGRAD_INLINE int64_t isfinite(int64_t) { return 1; }
CYGRAD_INLINE int64_t signbit(int64_t x) { return x < 0; }
CYGRAD_INLINE int64_t maximum(int64_t x, int64_t y) { return x > y ? x : y; }
CYGRAD_INLINE int64_t minimum(int64_t x, int64_t y) { return x < y ? x : y; }
CYGRAD_INLINE int64_t bit_and(int64_t x, int64_t y) { return x & y; }
CYGRAD_INLINE int64_t bit_or(int64_t x, int64_t y) { return x | y; }
CYGRAD_INLINE int64_t bit_xor(int64_t x, int64_t y) { return x ^ y; }
CYGRAD_INLINE int64_t bit_not(int64_t x) { return ~x; }

// A negative count shifts everything out, as one of 64 or more does.
CYGRAD_INLINE int64_t shift_left(int64_t x, int64_t count) {
    return uint64_t(count) < 64 ? int64_t(uint64_t(x) << count) : 0;
}

CYGRAD_INLINE int64_t shift_right(int64_t x, int64_t count) {
    return x >> (uint64_t(count) < 64 ? count : 63);
}

// A negative exponent truncates towards zero, which leaves something of 1 and -1 alone.
CYGRAD_INLINE int64_t pow(int64_t base, int64_t exponent) {
    if (exponent < 0) return base != 1 && base != -1 ? 0 : exponent & 1 ? base : 1;
    uint64_t power = 1;
    for (uint64_t square = base; exponent; exponent >>= 1, square *= square) {
        if (exponent & 1) power *= square;
    }
    return int64_t(power);
}

// The hardware traps on a divisor of 0, which gives 0 here, and on the smallest value over -1.
CYGRAD_INLINE int64_t trunc_divide(int64_t x, int64_t y) {
    return y == 0 ? 0 : y == -1 ? wrapping_negate(x) : x / y;
}

CYGRAD_INLINE int64_t fmod(int64_t x, int64_t y) { return y == 0 || y == -1 ? 0 : x % y; }

CYGRAD_INLINE int64_t floor_divide(int64_t x, int64_t y) {
    return trunc_divide(x, y) - (fmod(x, y) != 0 && (x ^ y) < 0);
}

CYGRAD_INLINE int64_t remainder(int64_t x, int64_t y) {
    int64_t rest = fmod(x, y);
    return rest != 0 && (x ^ y) < 0 ? rest + y : rest;
}

}  // namespace cygrad::math
