// Functions without branches or calls, for loops that must vectorise. Each is right for ordinary
// arguments and raises a doubt for the rest, whose elements the loop then computes again.
// See Note [Vectorisable maths].
#pragma once

#include "quick_polynomials.h"
#include "scalar_math.h"

namespace cygrad::math {

// One for each element.
template <class R>
struct Quick {
    typedef Complex<R> Z;

    // The compiler must not know this value. Added to a product, it makes that round.
    R minus_zero;
    R doubt = 0;

    CYGRAD_INLINE void doubt_if(bool rare) { doubt = select(rare, R(1), doubt); }
    CYGRAD_INLINE void doubt_unless(bool ordinary) { doubt = select(ordinary, doubt, R(1)); }

    CYGRAD_INLINE static R select(bool condition, R a, R b) { return condition ? a : b; }
    CYGRAD_INLINE static Z select(bool condition, Z a, Z b) {
        return Z(select(condition, a.re, b.re), select(condition, a.im, b.im));
    }

    // Real numbers

    CYGRAD_INLINE R moderate(R angle) {
        doubt_if(platform::fabs(angle) > vectorised::HUGE_ANGLE<R>);
        return angle;
    }

    CYGRAD_INLINE R sin(R x) { return vectorised::moderate_sin(moderate(x)); }
    CYGRAD_INLINE R cos(R x) { return vectorised::moderate_cos(moderate(x)); }
    CYGRAD_INLINE R tan(R x) { return vectorised::moderate_tan(moderate(x)); }

    CYGRAD_INLINE R fmod(R x, R y) {
        doubt_unless(platform::fabs(x) < platform::fabs(y) * vectorised::FAR_QUOTIENT<R>);
        doubt_unless(platform::fabs(y) < vectorised::FAR_DIVISOR<R>);
        return vectorised::near_fmod(x, y);
    }

    CYGRAD_INLINE R remainder(R x, R y) { return remainder_from(fmod(x, y), y); }
    CYGRAD_INLINE R floor_divide(R x, R y) { return floor_quotient_from(fmod(x, y), x, y); }

    // Small arguments step to within 1/2 of 2, and large ones have Stirling's series. In double,
    // so that a float is rounded once.
    CYGRAD_INLINE R lgamma(R argument) {
        using vectorised::select;
        doubt_unless(argument >= Format<R>::SMALLEST_NORMAL);
        doubt_unless(argument < R(1e30));
        double x = argument, whole = vectorised::round_magnitude(x), t = x - whole;
        double product = select(whole == 0, x * (1 + x), select(whole == 1, x, 1.0));
#pragma GCC unroll 5
        for (int step = 2; step < 7; step++) product *= select(whole > step, t + step, 1.0);
        double logarithm = vectorised::Factored<double>(select(whole > 7, x, product)).log();
        double near = t * polynomials::lgamma_near_two(t) + select(whole < 2, -logarithm, logarithm);
        constexpr double REST = 0.41893853320467274178;  // log(2 pi) / 2 - 1 / 2
        double inverse = 1 / x, series = inverse * polynomials::stirling_series(inverse * inverse);
        return R(select(whole > 7, (x - 0.5) * (logarithm - 1) + (REST + series), near));
    }

    // In double, since terms cancel near its zero. Ten steps, as one fraction, lead to the series.
    CYGRAD_INLINE R digamma(R argument) {
        doubt_unless(argument > R(1e-30));
        doubt_unless(argument < R(1e30));
        double x = argument, pair = x * (x + 9), above = 1, below = pair;
#pragma GCC unroll 4
        for (int step = 1; step < 5; step++) {
            double next = pair + step * (9 - step);
            above = above * next + below, below *= next;
        }
        double far = vectorised::select(x < 10, x + 10, x), inverse = 1 / far, z = inverse * inverse;
        double steps = vectorised::select(x < 10, (2 * x + 9) * above / below, 0.0);
        return R((vectorised::Factored<double>(far).log() - steps) -
                 (inverse / 2 + z * polynomials::digamma_series(z)));
    }

    CYGRAD_INLINE R erfinv(R y) {
        R rest = (1 - y) * (1 + y);
        doubt_unless(rest > R(1e-10));
        R w = -vectorised::Factored<R>(rest).log(), root = platform::sqrt(w), far;
        if constexpr (sizeof(R) == 4) far = polynomials::erfinv_by_root(root - 3);
        else far = root * polynomials::erfinv_far(vectorised::Factored<R>(w).log() - 2.25);
        return y * vectorised::select(w < 4, polynomials::erfinv_near(w - 2), far);
    }

    // Complex numbers

    // No product is fused into a sum, so that z * conj(z) is real and a * b is b * a.
    CYGRAD_INLINE Z multiply(Z a, Z b) const {
        return Z((a.re * b.re + minus_zero) - (a.im * b.im + minus_zero),
                 (a.re * b.im + minus_zero) + (a.im * b.re + minus_zero));
    }

    // Zero is ordinary, and so is any size that is well away from overflow and the subnormals.
    CYGRAD_INLINE void doubt_extremes(R size) {
        doubt_unless(size < Format<R>::LARGEST / 4);
        doubt_if(select(size == 0, R(1), size) < Format<R>::SMALLEST_NORMAL / Format<R>::EPSILON);
    }

    // Smith's method, as in `operator/`.
    CYGRAD_INLINE Z divide(Z a, Z b) {
        doubt_extremes(platform::fabs(a.re) + platform::fabs(a.im));
        doubt_extremes(platform::fabs(b.re) + platform::fabs(b.im));
        bool steep = platform::fabs(b.re) < platform::fabs(b.im), by_real = b.im == 0;
        Z top = select(steep, parts::over_i(a), a), bottom = select(steep, parts::over_i(b), b);
        R ratio = bottom.im / bottom.re;
        R divisor = select(by_real, b.re, bottom.re + bottom.im * ratio);
        top = select(by_real, a, Z(top.re + top.im * ratio, top.im - top.re * ratio));
        return Z(top.re / divisor, top.im / divisor);
    }

    CYGRAD_INLINE static Z abs(Z z) { return Z(math::hypot(z.re, z.im)); }
    CYGRAD_INLINE static Z angle(Z z) { return Z(math::atan2(z.im, z.re)); }

    CYGRAD_INLINE R length_of(Z z) {
        R length = abs(z).re;
        doubt_extremes(length);
        return length;
    }

    CYGRAD_INLINE Z sgn(Z z) {
        R length = length_of(z);
        return select(length == 0, Z(0), Z(z.re / length, z.im / length));
    }

    CYGRAD_INLINE Z sqrt(Z z) {
        R major = platform::sqrt((platform::fabs(z.re) + length_of(z)) / 2);
        R minor = select(major == 0, major, platform::fabs(z.im) / (2 * major));
        return Z(select(z.re < 0, minor, major), copysign(select(z.re < 0, major, minor), z.im));
    }

    CYGRAD_INLINE Z unit(R angle) {
        doubt_unless(platform::fabs(angle) <= vectorised::HUGE_ANGLE<R>);
        vectorised::Angle<R> turn(platform::fabs(angle));
        return Z(turn.wave(1), vectorised::times_sign(turn.wave(0), angle));
    }

    CYGRAD_INLINE Z exp(Z z) {
        doubt_unless(z.re < R((Format<R>::BIAS - 1) * LN_2));
        return parts::scaled(unit(z.im), math::exp(z.re));
    }

    // Near the unit circle the logarithm is that of the squared length, which is kept less 1.
    CYGRAD_INLINE Z log(Z z) {
        R length = length_of(z), x = platform::fabs(z.re), y = platform::fabs(z.im);
        doubt_if(length == 0);
        R major = select(x > y, x, y), minor = select(x > y, y, x);
        R excess = (major - 1) * (major + 1) + minor * minor, square = 1 + excess;
        bool near = platform::fabs(major - R(1.25)) < R(0.75);
        R lost = select(near, (excess - (square - 1)) / square, R(0));
        R logarithm = vectorised::Factored<R>(select(near, square, length)).log(lost);
        return Z(select(near, logarithm / 2, logarithm), angle(z).re);
    }

    CYGRAD_INLINE Z log2(Z z) { return parts::scaled(log(z), R(LOG2_E)); }
    CYGRAD_INLINE Z log10(Z z) { return parts::scaled(log(z), R(LOG10_E)); }

    CYGRAD_INLINE Z cosh(Z z) {
        doubt_unless(platform::fabs(z.re) < 40);
        Z turn = unit(z.im);
        return Z(turn.re * math::cosh(z.re), turn.im * math::sinh(z.re));
    }

    CYGRAD_INLINE Z sinh(Z z) {
        doubt_unless(platform::fabs(z.re) < 40);
        Z turn = unit(z.im);
        return Z(turn.re * math::sinh(z.re), turn.im * math::cosh(z.re));
    }

    CYGRAD_INLINE Z tanh(Z z) {
        doubt_unless(platform::fabs(z.re) < 20);
        Z turn = unit(z.im);
        R sine = math::sinh(z.re), divisor = turn.re * turn.re + sine * sine;
        return Z(sine * math::cosh(z.re) / divisor, turn.re * turn.im / divisor);
    }

    CYGRAD_INLINE Z cos(Z z) { return cosh(parts::times_i(z)); }
    CYGRAD_INLINE Z sin(Z z) { return parts::over_i(sinh(parts::times_i(z))); }
    CYGRAD_INLINE Z tan(Z z) { return parts::over_i(tanh(parts::times_i(z))); }

    CYGRAD_INLINE Z sigmoid(Z z) {
        Z decay = exp(select(z.re < 0, z, -z));
        return divide(select(z.re < 0, decay, Z(1)), Z(1) + decay);
    }
};

}  // namespace cygrad::math
