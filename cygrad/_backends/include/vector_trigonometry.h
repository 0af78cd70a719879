// The CPU's circular functions. See Note [Vectorisable maths].
#pragma once

#include "vector_math.h"

namespace cygrad::math::vectorised {

// Beyond this an angle needs more digits of pi than `reduce_angle` has.
template <class R> constexpr R HUGE_ANGLE = by_type<R>(0x1p17f, 0x1p24);

// size - quadrants * pi / 2. Every product but the last is exact.
CYGRAD_INLINE float reduce_angle(float size, float quadrants) {
    double n = quadrants;
    return float((size - n * 0x1.921fb544p+0) - n * 0x1.0b4611a626331p-34);
}

CYGRAD_INLINE double reduce_angle(double size, double n) {
    Pair r = exact_sum(size - n * 0x1.921fb54p+0, n * -0x1.10b4612p-30);
    Pair finer = exact_sum(r.high, n * 0x1.676733bp-60);
    return finer.high + ((r.low + finer.low) - n * 0x1.701b839a25205p-92);
}

// An angle up to HUGE_ANGLE, as whole quadrants and the sine and cosine of what is left.
template <class R>
struct Angle {
    Bits<R> quadrants;
    R sine, cosine;

    CYGRAD_INLINE explicit Angle(R size) {
        R shifted = size * R(2 / PI) + SHIFTER<R>;
        R r = reduce_angle(size, shifted - SHIFTER<R>), square = r * r;
        quadrants = bits(shifted);
        sine = r + (r * square) * polynomials::sin_tail(square);
        cosine = 1 + square * polynomials::cos_tail(square);
    }

    // The sine of the angle plus `turns` quadrants.
    CYGRAD_INLINE R wave(int turns) const {
        Bits<R> quadrant = quadrants + turns;
        R odd = bit_cast<R>(quadrant << (8 * sizeof(R) - 1) | bits(R(1)));
        R sign = bit_cast<R>(quadrant << (8 * sizeof(R) - 2));
        return times_sign(select(odd < 0, cosine, sine), sign);
    }
};

template <class R>
CYGRAD_INLINE R moderate_sin(R x) { return times_sign(Angle<R>(fabs(x)).wave(0), x); }

template <class R>
CYGRAD_INLINE R moderate_cos(R x) { return Angle<R>(fabs(x)).wave(1); }

template <class R>
CYGRAD_INLINE R moderate_tan(R x) {
    Angle<R> angle(fabs(x));
    return times_sign(angle.wave(0) / angle.wave(1), x);
}

template <class R>
CYGRAD_INLINE R sin(R x) { return fabs(x) > HUGE_ANGLE<R> ? platform::sin(x) : moderate_sin(x); }

template <class R>
CYGRAD_INLINE R cos(R x) { return fabs(x) > HUGE_ANGLE<R> ? platform::cos(x) : moderate_cos(x); }

template <class R>
CYGRAD_INLINE R tan(R x) { return fabs(x) > HUGE_ANGLE<R> ? platform::tan(x) : moderate_tan(x); }

// What rounding pi / 2 loses.
template <class R> constexpr R RIGHT_ANGLE_LOW = by_type<R>(-4.371139e-8f, 6.123233995736766e-17);

template <class R>
CYGRAD_INLINE R complement(R angle) { return R(PI / 2) - (angle - RIGHT_ANGLE_LOW<R>); }

// asin(size) up to 1/2, and acos(size) above.
template <class R>
CYGRAD_INLINE R smaller_arc(R size) {
    bool small = size <= R(0.5);
    R square = select(small, size * size, (1 - size) / 2);
    R chord = select(small, size, 2 * sqrt(square));
    return chord + (chord * square) * polynomials::asin_tail(square);
}

template <class R>
CYGRAD_INLINE R asin(R x) {
    R size = fabs(x), arc = smaller_arc(size);
    return times_sign(select(size <= R(0.5), arc, complement(arc)), x);
}

template <class R>
CYGRAD_INLINE R acos(R x) {
    R size = fabs(x), arc = times_sign(smaller_arc(size), x);
    return select(size <= R(0.5), complement(arc), select(x < 0, R(PI), R(0)) + arc);
}

// atan(t) for t up to 1, or that of 1 / t if `steep`.
template <class R>
CYGRAD_INLINE R slope_angle(R t, bool steep) {
    R square = t * t, angle = t + (t * square) * polynomials::atan_tail(square);
    return select(steep, complement(angle), angle);
}

template <class R>
CYGRAD_INLINE R atan(R x) {
    R size = fabs(x);
    return times_sign(slope_angle(select(size > 1, 1 / size, size), size > 1), x);
}

template <class R>
CYGRAD_INLINE R atan2(R y, R x) {
    R rise = fabs(y), run = fabs(x);
    bool steep = rise > run;
    R slope = select(steep, run, rise) / select(steep, rise, run);
    // Two zeros and two infinities have no quotient.
    R angle = slope_angle(select(rise == run, select(run == 0, R(0), R(1)), slope), steep);
    R mirrored = R(PI) - (angle - 2 * RIGHT_ANGLE_LOW<R>);
    return times_sign(select(copysign(R(1), x) < 0, mirrored, angle), y);
}

template <class R>
CYGRAD_INLINE R hypot(R x, R y) {
    constexpr R LARGE = by_type<R>(0x1p40f, 0x1p400), STEP = by_type<R>(0x1p90f, 0x1p700);
    R a = fabs(x), b = fabs(y), size = a + b;
    R scale = select(size > LARGE, 1 / STEP, select(size < 1 / LARGE, STEP, R(1)));
    R length = sqrt((a * scale) * (a * scale) + (b * scale) * (b * scale)) / scale;
    // Infinity wins over NaN.
    return select(a > Format<R>::LARGEST, a, select(b > Format<R>::LARGEST, b, length));
}

}  // namespace cygrad::math::vectorised
