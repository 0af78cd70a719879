// Functions of float and double.
#pragma once

#include "math_base.h"

#if !defined(__CUDACC__)
#include "vector_math.h"
#include "vector_power.h"
#include "vector_trigonometry.h"
#endif

namespace cygrad::math {

using platform::copysign;
using platform::nextafter;
using platform::sqrt;

// Where the functions come from that the CPU has its own versions of.
#if defined(__CUDACC__)
namespace fastest = platform;
#else
namespace fastest = vectorised;
#endif

using fastest::acos;
using fastest::acosh;
using fastest::asin;
using fastest::asinh;
using fastest::atan;
using fastest::atan2;
using fastest::atanh;
using fastest::ceil;
using fastest::cos;
using fastest::cosh;
using fastest::erf;
using fastest::erfc;
using fastest::exp;
using fastest::exp2;
using fastest::expm1;
using fastest::floor;
using fastest::fmod;
using fastest::hypot;
using fastest::log;
using fastest::log10;
using fastest::log1p;
using fastest::log2;
using fastest::pow;
using fastest::sin;
using fastest::sinh;
using fastest::tan;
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

// `rest` is fmod(x, y), here and below.
template <class R>
CYGRAD_INLINE R remainder_from(R rest, R y) {
    R across = copysign(R(1), y) * rest < 0 ? rest + y : rest;
    return rest == 0 ? copysign(R(0), y) : across;
}

// floor(x / y) is one too many where the quotient rounds up to an integer, as 1 / 0.1 does.
template <class R>
CYGRAD_INLINE R floor_quotient_from(R rest, R x, R y) {
    R quotient = x / y;
    R nearly_whole = (x - rest) / y - (copysign(R(1), y) * rest < 0 ? R(1) : R(0));
    R whole = floor(nearly_whole);
    whole = nearly_whole - whole > R(0.5) ? whole + 1 : whole;
    whole = nearly_whole == 0 ? copysign(R(0), quotient) : whole;
    return y == 0 ? quotient : whole;
}

template <class R>
CYGRAD_INLINE R remainder(R x, R y) { return remainder_from(fmod(x, y), y); }

template <class R>
CYGRAD_INLINE R floor_divide(R x, R y) { return floor_quotient_from(fmod(x, y), x, y); }

}  // namespace cygrad::math
