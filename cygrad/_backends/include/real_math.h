// Functions of float and double.
#pragma once

#include "math_base.h"

#if !defined(__CUDACC__)
#include "vector_math.h"
#endif

namespace cygrad::math {

using platform::acos;
using platform::acosh;
using platform::asin;
using platform::asinh;
using platform::atan;
using platform::atan2;
using platform::atanh;
using platform::copysign;
using platform::fmod;
using platform::hypot;
using platform::nextafter;
using platform::sqrt;
using platform::tan;

// Where the functions come from that the CPU has its own versions of.
#if defined(__CUDACC__)
namespace fastest = platform;
#else
namespace fastest = vectorised;
#endif

using fastest::ceil;
using fastest::cos;
using fastest::cosh;
using fastest::erf;
using fastest::erfc;
using fastest::exp;
using fastest::exp2;
using fastest::expm1;
using fastest::floor;
using fastest::log;
using fastest::log10;
using fastest::log1p;
using fastest::log2;
using fastest::pow;
using fastest::sin;
using fastest::sinh;
using fastest::tanh;
using fastest::trunc;

// The templates below take real types only: int64_t has plain overloads, and Complex has more
// specialised templates, and both of those win.
template <class R> CYGRAD_INLINE R abs(R x) { return platform::fabs(x); }
template <class R> CYGRAD_INLINE R round(R x) { return fastest::rint(x); }
template <class R> CYGRAD_INLINE R sign(R x) { return x > 0 ? R(1) : x < 0 ? R(-1) : R(0); }
template <class R> CYGRAD_INLINE R sgn(R x) { return sign(x); }
template <class R> CYGRAD_INLINE R conj(R x) { return x; }
template <class R> CYGRAD_INLINE R real(R x) { return x; }
template <class R> CYGRAD_INLINE R imag(R) { return R(0); }
template <class R> CYGRAD_INLINE R angle(R x) { return x < 0 ? R(PI) : x == x ? R(0) : x; }
template <class R> CYGRAD_INLINE R isnan(R x) { return x != x ? R(1) : R(0); }
template <class R> CYGRAD_INLINE R isinf(R x) { return platform::is_infinite(x) ? R(1) : R(0); }
template <class R> CYGRAD_INLINE R isfinite(R x) { return platform::is_finite(x) ? R(1) : R(0); }
template <class R> CYGRAD_INLINE R signbit(R x) { return copysign(R(1), x) < 0 ? R(1) : R(0); }

template <class R>
CYGRAD_INLINE R maximum(R x, R y) {
    R larger = y > x ? y : x;
    return y != y ? y : larger;
}

template <class R>
CYGRAD_INLINE R minimum(R x, R y) {
    R smaller = y < x ? y : x;
    return y != y ? y : smaller;
}

// The exponential never overflows, so the far negative tail keeps its digits.
template <class R>
CYGRAD_INLINE R sigmoid(R x) {
    R decay = exp(-abs(x));
    return (x < 0 ? decay : R(1)) / (1 + decay);
}

template <class R>
CYGRAD_INLINE R trunc_divide(R x, R y) { return trunc(x / y); }

template <class R>
CYGRAD_INLINE R remainder(R x, R y) {
    R rest = fmod(x, y);
    return rest == 0 ? copysign(R(0), y) : (rest < 0) != (y < 0) ? rest + y : rest;
}

// floor(x / y) is one too many where the quotient rounds up to an integer, as 1 / 0.1 does.
template <class R>
CYGRAD_INLINE R floor_divide(R x, R y) {
    if (y == 0) return x / y;
    R rest = fmod(x, y);
    R nearly_whole = (x - rest) / y - R(rest != 0 && (rest < 0) != (y < 0));
    if (nearly_whole == 0) return copysign(R(0), x / y);
    R whole = floor(nearly_whole);
    return nearly_whole - whole > R(0.5) ? whole + 1 : whole;
}

#if defined(__CUDACC__)
using platform::erfinv;
using platform::lgamma;
#else
// Plain lgamma writes the sign to a global. The label binds to the C library's reentrant form
// without repeating a declaration whose exception specification differs between libraries.
#define CYGRAD_QUOTE(text) #text
#define CYGRAD_SYMBOL(prefix, name) CYGRAD_QUOTE(prefix) name
double reentrant_lgamma(double, int*) __asm__(CYGRAD_SYMBOL(__USER_LABEL_PREFIX__, "lgamma_r"));
#undef CYGRAD_SYMBOL
#undef CYGRAD_QUOTE

CYGRAD_INLINE double lgamma(double x) {
    int sign_of_gamma;
    return reentrant_lgamma(x, &sign_of_gamma);
}

CYGRAD_INLINE float lgamma(float x) { return float(lgamma(double(x))); }

// Halley's method from Winitzki's approximation, which is within 0.2%. Each step triples the
// digits. Near 1 the residual comes from erfc, since erf has no digits left there.
CYGRAD_OUTLINE double invert_erf(double y, int steps) {
    constexpr double SHAPE = 0.147, HALF_ROOT_PI = 0.88622692545275801365;
    double target = abs(y);
    if (target < 0x1p-27) return y * HALF_ROOT_PI;
    if (!(target < 1)) return target == 1 ? y * infinity() : not_a_number();
    double spread = -platform::log1p(-target * target) / SHAPE;
    double offset = 2 / (PI * SHAPE) - spread * (SHAPE / 2);
    double x = sqrt(spread / (sqrt(offset * offset + spread) + offset));
    while (steps--) {
        double excess = target < 0.5 ? platform::erf(x) - target : 1 - target - platform::erfc(x);
        double newton = excess * HALF_ROOT_PI * platform::exp(x * x);
        x -= newton / (1 + x * newton);
    }
    return copysign(x, y);
}

CYGRAD_INLINE double erfinv(double y) { return invert_erf(y, 3); }
CYGRAD_INLINE float erfinv(float y) { return float(invert_erf(y, 2)); }
#endif

}  // namespace cygrad::math
