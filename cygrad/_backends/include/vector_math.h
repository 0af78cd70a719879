// The CPU's elementary functions, written so that a loop over them vectorises.
//
// Note [Vectorisable maths]
// - One source serves processors with and without fused multiply-add, so a product that has to be
//   exact is made of factors that are short enough, and is then the same either way.
// - The ordinary formula runs on every argument, and `select` replaces what it got wrong.
// - A function with a branch for rare arguments has a twin without one in quick_math.h.
// - SSE2 cannot compare, convert or arithmetically shift 64-bit integers, so none of that is done.
#pragma once

#include "math_base.h"
#include "polynomials.h"

namespace cygrad::math::vectorised {

using platform::copysign;
using platform::fabs;
using platform::sqrt;

template <class R> using Bits = typename Format<R>::Bits;
template <class R> constexpr int FRACTION_BITS = Format<R>::FRACTION_BITS;
template <class R> constexpr int BIAS = Format<R>::BIAS;

template <class R>
constexpr R by_type(float for_float, double for_double) {
    return sizeof(R) == sizeof(float) ? R(for_float) : R(for_double);
}

// From here on every number is whole.
template <class R> constexpr R WHOLE = 1 / Format<R>::EPSILON;
// Adding this rounds a small number to a whole one, which is left in the low bits of the sum.
template <class R> constexpr R SHIFTER = R(1.5) * WHOLE<R>;
// exp(x) / 2 overflows above this, and exp(x) is zero below its negative.
template <class R> constexpr R EXP_LIMIT = by_type<R>(105, 750);
// Constants in two parts. The product of the first with an exponent is exact.
template <class R> constexpr R LN_2_HIGH = by_type<R>(0x1.62e4p-1f, 0x1.62e42ffp-1);
template <class R> constexpr R LN_2_LOW = by_type<R>(0x1.7f7d1cp-20f, -0x1.718432a1b0e26p-35);
template <class R> constexpr R LOG10_2_HIGH = by_type<R>(0x1.344p-2f, 0x1.3441350ap-2);
template <class R> constexpr R LOG10_2_LOW = by_type<R>(0x1.3509f8p-18f, -0x1.0c0219dc1da99p-39);

template <class R> CYGRAD_INLINE Bits<R> bits(R x) { return bit_cast<Bits<R>>(x); }

// Unlike `?:`, this evaluates both sides.
template <class R>
CYGRAD_INLINE R select(bool condition, R if_true, R if_false) {
    return condition ? if_true : if_false;
}

// x, negated if the sign bit of `sign` is set.
template <class R>
CYGRAD_INLINE R times_sign(R x, R sign) {
    return bit_cast<R>(bits(x) ^ (bits(sign) & bits(R(-0.0))));
}

template <int COUNT, class R>
CYGRAD_INLINE R leading_bits(R x) {
    return bit_cast<R>(bits(x) & (~Bits<R>(0) << (FRACTION_BITS<R> + 1 - COUNT)));
}

// An unevaluated sum.
struct Pair {
    double high, low;
};

CYGRAD_INLINE Pair exact_sum(double larger, double smaller) {
    double sum = larger + smaller;
    return {sum, (larger - sum) + smaller};
}

// Rounding

template <class R>
CYGRAD_INLINE R round_magnitude(R size) {
    R shift = select(size < WHOLE<R>, WHOLE<R>, R(0));
    return (size + shift) - shift;
}

template <class R>
CYGRAD_INLINE R rint(R x) { return times_sign(round_magnitude(fabs(x)), x); }

template <class R>
CYGRAD_INLINE R floor(R x) {
    R nearest = rint(x);
    return nearest - select(nearest > x, R(1), R(0));
}

template <class R>
CYGRAD_INLINE R ceil(R x) { return -floor(-x); }

template <class R>
CYGRAD_INLINE R trunc(R x) {
    R size = fabs(x), nearest = round_magnitude(size);
    return times_sign(nearest - select(nearest > size, R(1), R(0)), x);
}

// Beyond these, a product below would be rounded or overflow.
template <class R> constexpr R FAR_QUOTIENT = R(0x1p26);
template <class R> constexpr R FAR_DIVISOR = Format<R>::LARGEST / R(0x1p28);

// Every step is exact but the quotient. If that has rounded up, it leaves a negative rest.
template <class R>
CYGRAD_INLINE R near_fmod(R dividend, R divisor) {
    R x = fabs(dividend), y = fabs(divisor);
    double whole = trunc(double(x) / y), high = leading_bits<26>(double(y));
    double rest = sizeof(R) == 4 ? x - whole * y : (x - whole * high) - whole * (y - high);
    return times_sign(R(rest + select(rest < 0, double(y), 0.0)), dividend);
}

template <class R>
CYGRAD_INLINE R fmod(R x, R y) {
    bool near = fabs(x) < fabs(y) * FAR_QUOTIENT<R> && fabs(y) < FAR_DIVISOR<R>;
    return near ? near_fmod(x, y) : platform::fmod(x, y);
}

// Exponentials

// The whole number nearest to an estimate, as the exponent of a power of two.
template <class R>
struct Exponent {
    static constexpr R BIASED_SHIFTER = SHIFTER<R> + 2 * BIAS<R>;
    R shifted;

    CYGRAD_INLINE explicit Exponent(R estimate) : shifted(estimate + BIASED_SHIFTER) {}
    CYGRAD_INLINE R value() const { return shifted - BIASED_SHIFTER; }

    // x - value() * ln(2).
    CYGRAD_INLINE R reduce(R x, R x_low = R(-0.0)) const {
        return (x - value() * LN_2_HIGH<R>) + (x_low - value() * LN_2_LOW<R>);
    }

    // 2^(value() + offset), which must be a normal number.
    CYGRAD_INLINE R power(int offset = 0) const {
        return bit_cast<R>((bits(shifted) + (offset - BIAS<R>)) << FRACTION_BITS<R>);
    }

    // x * 2^(value() + offset). Two steps reach the subnormals and infinity.
    CYGRAD_INLINE R scale(R x, int offset = 0) const {
        Bits<R> whole = bits(shifted) + offset, half = whole >> 1;
        R partly = x * bit_cast<R>(half << FRACTION_BITS<R>);
        return partly * bit_cast<R>((whole - half) << FRACTION_BITS<R>);
    }
};

template <class R>
CYGRAD_INLINE R reduced_expm1(R r) { return r + (r * r) * polynomials::exp_tail(r); }

// An exponential of x, given its value for |x| <= limit.
template <class R>
CYGRAD_INLINE R saturate(R ordinary, R x, R limit) {
    return select(x < -limit, R(0), select(x > limit, R(infinity()), ordinary));
}

template <class R>
CYGRAD_INLINE R exp(R x) {
    Exponent<R> k(x * R(LOG2_E));
    return saturate(k.scale(1 + reduced_expm1(k.reduce(x))), x, EXP_LIMIT<R>);
}

template <class R>
CYGRAD_INLINE R exp2(R x) {
    Exponent<R> k(x);
    return saturate(k.scale(1 + reduced_expm1((x - k.value()) * R(LN_2))), x, R(1.5) * BIAS<R>);
}

// Works at half scale, since 2^k overflows a little before the result does.
template <class R>
CYGRAD_INLINE R expm1(R x) {
    Exponent<R> k(x * R(LOG2_E));
    R half = k.power(-1) * reduced_expm1(k.reduce(x)) + (k.power(-1) - R(0.5));
    R y = select(x > R((BIAS<R> + 1.25) * LN_2), R(infinity()), half + half);
    return select(fabs(x) < Format<R>::EPSILON / 4, x, select(x < -40, R(-1), y));
}

// exp(x), for results that are normal numbers.
template <class R>
CYGRAD_INLINE R moderate_exp(R x) {
    Exponent<R> k(x * R(LOG2_E));
    return (1 + reduced_expm1(k.reduce(x))) * k.power();
}

template <class R>
CYGRAD_INLINE R half_exp(R size) {
    Exponent<R> k(size * R(LOG2_E));
    R half = k.scale(1 + reduced_expm1(k.reduce(size)), -1);
    return select(size > EXP_LIMIT<R>, R(infinity()), half);
}

template <class R>
CYGRAD_INLINE R cosh(R x) {
    R half = half_exp(fabs(x));
    return half + R(0.25) / half;
}

template <class R>
CYGRAD_INLINE R sinh(R x) {
    R size = fabs(x), square = x * x, half = half_exp(size);
    R small = size + (size * square) * polynomials::sinh_tail(square);
    return times_sign(select(size < 1, small, half - R(0.25) / half), x);
}

template <class R>
CYGRAD_INLINE R tanh(R x) {
    R size = fabs(x), square = x * x;
    R small = size + (size * square) * polynomials::tanh_tail(square);
    R large = select(size > 20, R(1), 1 - 2 / (moderate_exp(size + size) + 1));
    return times_sign(select(size < R(0.625), small, large), x);
}

template <class R>
CYGRAD_INLINE R erf(R x) {
    R size = fabs(x);
    R small = size + size * polynomials::erf_tail(x * x);
    R large = 1 - moderate_exp(polynomials::log_erfc(size - 1));
    return times_sign(select(size < 1, small, select(size > by_type<R>(4, 6), R(1), large)), x);
}

// The exponential would magnify the rounding of x^2, so that is kept in two parts.
template <class R>
CYGRAD_INLINE R erfc(R x) {
    R size = fabs(x), high = leading_bits<(FRACTION_BITS<R> + 1) / 2>(size);
    Exponent<R> k((x * x) * R(-LOG2_E));
    R growth = reduced_expm1(k.reduce(-high * high, (high - size) * (high + size)));
    R u = size / (size + 3), excess = u * polynomials::erfc_tail(u - R(0.5));
    R tail = k.scale((1 + (growth + (excess + excess * growth))) / (1 + 2 * size));
    tail = select(size > by_type<R>(10.2f, 27.4), R(0), tail);
    return select(x < 0, 2 - tail, tail);
}

// Logarithms

// A positive number as 2^exponent * (1 + fraction), with 1 + fraction between sqrt(1/2) and
// sqrt(2).
template <class R>
struct Factored {
    R exponent, fraction;

    CYGRAD_INLINE explicit Factored(R normal) {
        Bits<R> lowest = bits(R(0.70710678118654752440));
        Bits<R> moved = bits(normal) + (bits(R(1)) - lowest);
        Bits<R> fraction_mask = (Bits<R>(1) << FRACTION_BITS<R>) - 1;
        exponent = bit_cast<R>(moved >> FRACTION_BITS<R> | bits(WHOLE<R>)) - (WHOLE<R> + BIAS<R>);
        fraction = bit_cast<R>((moved & fraction_mask) + lowest) - 1;
    }

    // fraction - log(1 + fraction), from log(1 + f) = 2 atanh(s), where s = f / (2 + f).
    CYGRAD_INLINE R shortfall() const {
        R s = fraction / (2 + fraction), square = s * s;
        return s * (fraction - square * polynomials::log_tail(square));
    }

    CYGRAD_INLINE R log(R addend = R(-0.0)) const {
        R low = (exponent * LN_2_LOW<R> + addend) - shortfall();
        return exponent * LN_2_HIGH<R> + (fraction + low);
    }
};

template <class R>
CYGRAD_INLINE Factored<R> factor(R x) {
    bool subnormal = x < Format<R>::SMALLEST_NORMAL;
    Factored<R> parts(select(subnormal, x * WHOLE<R>, x));
    parts.exponent -= select(subnormal, R(FRACTION_BITS<R>), R(0));
    return parts;
}

// A logarithm of x, given its value for finite x > 0.
template <class R>
CYGRAD_INLINE R with_log_limits(R ordinary, R x) {
    R y = select(x <= Format<R>::LARGEST, ordinary, x);
    return select(x == 0, R(-infinity()), select(x < 0, R(not_a_number()), y));
}

template <class R>
CYGRAD_INLINE R log(R x) { return with_log_limits(factor(x).log(), x); }

template <class R>
CYGRAD_INLINE R log2(R x) {
    Factored<R> parts = factor(x);
    return with_log_limits(parts.exponent + (parts.fraction - parts.shortfall()) * R(LOG2_E), x);
}

template <class R>
CYGRAD_INLINE R log10(R x) {
    Factored<R> parts = factor(x);
    R low = parts.exponent * LOG10_2_LOW<R> - parts.shortfall() * R(LOG10_E);
    return with_log_limits(
        parts.exponent * LOG10_2_HIGH<R> + (parts.fraction * R(LOG10_E) + low), x);
}

template <class R>
CYGRAD_INLINE R log1p(R x) {
    R sum = 1 + x, lost = x - (sum - 1);
    return copysign(with_log_limits(Factored<R>(sum).log(lost / sum), sum), x);
}

// log(1 + x), or log(2 size) if size is so large that 1 is lost beside it.
template <class R>
CYGRAD_INLINE R hyperbolic_area(R x, R size) {
    bool huge = size > WHOLE<R>;
    R sum = 1 + x, lost = x - (sum - 1);
    Factored<R> parts(select(huge, size, sum));
    R area = parts.log(select(huge, R(LN_2), lost / sum));
    return select(size <= Format<R>::LARGEST, area, size);
}

template <class R>
CYGRAD_INLINE R asinh(R x) {
    R size = fabs(x), square = x * x;
    return times_sign(hyperbolic_area(size + square / (1 + sqrt(1 + square)), size), x);
}

template <class R>
CYGRAD_INLINE R acosh(R x) {
    R excess = x - 1, area = hyperbolic_area(excess + sqrt(excess * excess + 2 * excess), x);
    return select(x < 1, R(not_a_number()), area);
}

template <class R>
CYGRAD_INLINE R atanh(R x) {
    R size = fabs(x);
    return times_sign(log1p(2 * size / (1 - size)) / 2, x);
}

}  // namespace cygrad::math::vectorised
