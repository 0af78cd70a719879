// The special functions of torch.special, on the CPU and on a GPU. All of them compute in double.
#pragma once

#include "gamma_math.h"
#include "math_base.h"
#include "special_polynomials.h"

#if !defined(__CUDACC__)
#include "vector_gamma.h"
#endif

namespace cygrad::math {
namespace special {

constexpr double ROOT_2 = 1.41421356237309504880;
constexpr double ROOT_HALF = 0.70710678118654752440;

// exp(factor * x^2) for a factor that is a power of two, without rounding x^2.
CYGRAD_INLINE double exp_of_square(double x, double factor) {
    double high = float(x);
    return platform::exp(factor * high * high) * platform::exp(factor * (x - high) * (x + high));
}

CYGRAD_OUTLINE double erfcx(double x) {
    if (x < -27) return infinity();
    if (x < 0) return exp_of_square(x, 1) * platform::erfc(x);
    if (x < 27) {
        double u = x / (x + 3);
        return (1 + u * polynomials::erfc_tail(u - 0.5)) / (1 + 2 * x);
    }
    double step = -0.5 / (x * x), series = 1;
    for (int k = 13; k > 0; k -= 2) series = 1 + k * step * series;
    return series * 0.56418958354775628695 / x;  // 1 / sqrt(pi)
}

CYGRAD_OUTLINE double ndtr(double x) {
    if (!(x < -1)) return platform::erfc(-x * ROOT_HALF) / 2;
    return x < -39 ? 0 : erfcx(-x * ROOT_HALF) / 2 * exp_of_square(x, -0.5);
}

CYGRAD_OUTLINE double log_ndtr(double x) {
    if (x < -1) return platform::log(erfcx(-x * ROOT_HALF) / 2) - (x / 2) * x;
    return platform::log1p(-ndtr(-x));
}

// erfinv(y) / y, which is a smooth function of w = -log(1 - y^2).
CYGRAD_OUTLINE double erfinv_ratio(double w) {
    if (w < 4) return polynomials::erfinv_near(w - 2);
    if (w < 24) return platform::sqrt(w) * polynomials::erfinv_far(platform::log(w) - 2.25);
    if (w < 750) return platform::sqrt(w) * polynomials::erfinv_farthest(platform::log(w) - 5);
    return w;
}

CYGRAD_INLINE double erfinv(double y) {
    return y * erfinv_ratio(-platform::log((1 - y) * (1 + y)));
}

CYGRAD_OUTLINE double ndtri(double p) {
    return ROOT_2 * (2 * p - 1) * erfinv_ratio(-platform::log(4 * p * (1 - p)));
}

// The modified Bessel function of order 0 or 1, times exp(-|x|) if `scaled`.
CYGRAD_OUTLINE double bessel_i(int order, bool scaled, double x) {
    double size = platform::fabs(x), square = x * x;
    if (size <= 8) {
        double y = order ? x * (0.5 + square * polynomials::i1_near(square))
                         : 1 + square * polynomials::i0_near(square);
        return scaled ? y * platform::exp(-size) : y;
    }
    double t = 1 / size - 0.0625;
    double y = order ? platform::copysign(polynomials::i1_far(t), x) : polynomials::i0_far(t);
    y /= platform::sqrt(size);
    if (scaled) return y;
    // exp(size) overflows before the result does.
    double root = platform::exp(size / 2);
    return y * root * root;
}

CYGRAD_INLINE double i0(double x) { return bessel_i(0, false, x); }
CYGRAD_INLINE double i0e(double x) { return bessel_i(0, true, x); }
CYGRAD_INLINE double i1(double x) { return bessel_i(1, false, x); }
CYGRAD_INLINE double i1e(double x) { return bessel_i(1, true, x); }

CYGRAD_OUTLINE double sinc(double x) {
    if (platform::fabs(x) < 0x1p-30) return 1;
    double whole = platform::rint(x), sine = platform::sin(PI * (x - whole));
    if (sine == 0) return 0;
    return (is_whole(whole / 2) ? sine : -sine) / (PI * x);
}

}  // namespace special

#define CYGRAD_UNARY(name)                                                \
    CYGRAD_INLINE float name(float x) { return float(special::name(x)); } \
    CYGRAD_INLINE double name(double x) { return special::name(x); }
#define CYGRAD_BINARY(name)                                                           \
    CYGRAD_INLINE float name(float x, float y) { return float(special::name(x, y)); } \
    CYGRAD_INLINE double name(double x, double y) { return special::name(x, y); }

CYGRAD_UNARY(trigamma) CYGRAD_UNARY(erfcx) CYGRAD_UNARY(sinc)
CYGRAD_UNARY(i0) CYGRAD_UNARY(i0e) CYGRAD_UNARY(i1) CYGRAD_UNARY(i1e)
CYGRAD_UNARY(ndtr) CYGRAD_UNARY(ndtri) CYGRAD_UNARY(log_ndtr)
CYGRAD_BINARY(polygamma) CYGRAD_BINARY(zeta) CYGRAD_BINARY(igamma) CYGRAD_BINARY(igammac)

#if defined(__CUDACC__)
using platform::erfinv;
using platform::lgamma;
CYGRAD_UNARY(digamma)
#else
CYGRAD_UNARY(erfinv)
using special::digamma;
using special::lgamma;
using vectorised::digamma;
using vectorised::lgamma;
#endif

#undef CYGRAD_UNARY
#undef CYGRAD_BINARY

}  // namespace cygrad::math
