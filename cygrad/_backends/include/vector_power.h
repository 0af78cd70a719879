// The CPU's pow. See Note [Vectorisable maths].
#pragma once

#include "vector_math.h"

namespace cygrad::math::vectorised {

// The exponential magnifies the logarithm's error by up to the size of the result's exponent, so
// both functions below work with spare digits. Those also make exact powers come out exact.

// size^y, for a finite size > 0.
CYGRAD_INLINE float positive_power(float size, float y) {
    Factored<float> parts = factor(size);
    double f = parts.fraction, s = f / (2 + f);
    double product = y * (parts.exponent + s * polynomials::short_log2(s * s));
    Exponent<double> k(product);
    double r = product - k.value();
    float power = float((1 + r * polynomials::short_exp2(r)) * k.power());
    return saturate(power, float(product), 160.0f);
}

// log(size) to 63 bits, of which `high` has 26. With t the first 13 bits of s = f / (2 + f), the
// large terms of atanh(t) are exact, and atanh(s) = atanh(t) + atanh((s - t) / (1 - s t)).
CYGRAD_INLINE Pair precise_log(double size) {
    constexpr double TWO_THIRDS_HIGH = 0x1.5558p-1, TWO_THIRDS_LOW = -0x1.5555555555555p-16;
    Factored<double> parts = factor(size);
    double f = parts.fraction, f_high = leading_bits<26>(f);
    double t = leading_bits<13>(f / (2 + f)), square = t * t, cube = square * t;
    double rest = (((f - 2 * t) - t * f_high) - t * (f - f_high)) / (2 + (f - t * f));
    Pair linear = exact_sum(parts.exponent * LN_2_HIGH<double>, 2 * t);
    Pair cubic = exact_sum(linear.high, cube * TWO_THIRDS_HIGH);
    double low = (linear.low + cubic.low) + parts.exponent * LN_2_LOW<double>;
    low += rest * (2 + (rest * rest) * (2.0 / 3));
    low += cube * (TWO_THIRDS_LOW + square * polynomials::precise_log_tail(square));
    double high = leading_bits<26>(cubic.high + low);
    return {high, (cubic.high - high) + low};
}

CYGRAD_INLINE double positive_power(double size, double y) {
    Pair logarithm = precise_log(size);
    double y_high = leading_bits<26>(y), estimate = y * logarithm.high;
    double product_low = (y - y_high) * logarithm.high + y * logarithm.low;
    Exponent<double> k(estimate * LOG2_E);
    Pair r = exact_sum(y_high * logarithm.high - k.value() * LN_2_HIGH<double>,
                       product_low - k.value() * LN_2_LOW<double>);
    Pair head = exact_sum(1, r.high);
    double tail = head.low + r.low * head.high;
    tail += (r.high * r.high) * polynomials::precise_exp_tail(r.high);
    return saturate(k.scale(head.high + tail), estimate, EXP_LIMIT<double>);
}

template <class R>
CYGRAD_INLINE R pow(R x, R y) {
    R size = fabs(x), y_size = fabs(y), power = positive_power(size, y);
    power = select(size == 1, size, power);
    // A base of 0, infinity or NaN makes this infinite or NaN, as the exponential's argument is.
    R extreme = select(size == 0, R(-infinity()), size) * y;
    R ordinary = select(size == 0, R(infinity()), size);
    R whole = round_magnitude(y_size);
    R negative_power = select(whole == y_size, power, R(not_a_number()));
    power = select(x < 0, negative_power, power);
    power = select(ordinary <= Format<R>::LARGEST, power, select(extreme < 0, R(0), extreme));
    R distance_from_even = fabs(y_size - 2 * round_magnitude(y_size / 2));
    power = times_sign(power, select(distance_from_even == 1, x, R(0)));
    return select(y == 0, R(1), power);
}

}  // namespace cygrad::math::vectorised
