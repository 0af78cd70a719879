// Complex numbers and their functions. Branch cuts are C99's: the sign of a zero picks the side.
// The inverse functions follow Kahan, "Branch Cuts for Complex Elementary Functions" (1987).
#pragma once

#include "math_base.h"

namespace cygrad::math {

template <class R>
struct Complex {
    R re, im;

    Complex() = default;

    template <class A, class = decltype(R(A()))>
    CYGRAD_INLINE explicit Complex(A real_part) : re(R(real_part)), im(0) {}

    template <class A, class B>
    CYGRAD_INLINE explicit Complex(A real_part, B imaginary_part)
        : re(R(real_part)), im(R(imaginary_part)) {}

    template <class A>
    CYGRAD_INLINE explicit Complex(Complex<A> z) : re(R(z.re)), im(R(z.im)) {}
};

#define CYGRAD_SHORT template <class R> CYGRAD_INLINE
#if __GNUC__ >= 12 && !defined(__clang__) && !defined(__CUDACC__)
// Left to itself, GCC joins the two parts of an argument into one vector by way of the stack, and
// that stall costs several times what a division does.
#define CYGRAD_LONG \
    template <class R> __attribute__((optimize("no-tree-slp-vectorize"))) CYGRAD_OUTLINE
#else
#define CYGRAD_LONG template <class R> CYGRAD_OUTLINE
#endif

CYGRAD_SHORT bool operator==(Complex<R> a, Complex<R> b) { return a.re == b.re && a.im == b.im; }
CYGRAD_SHORT bool operator!=(Complex<R> a, Complex<R> b) { return !(a == b); }
CYGRAD_SHORT Complex<R> operator-(Complex<R> z) { return Complex<R>(-z.re, -z.im); }

CYGRAD_SHORT Complex<R> operator+(Complex<R> a, Complex<R> b) {
    return Complex<R>(a.re + b.re, a.im + b.im);
}

CYGRAD_SHORT Complex<R> operator-(Complex<R> a, Complex<R> b) {
    return Complex<R>(a.re - b.re, a.im - b.im);
}

CYGRAD_SHORT Complex<R> operator*(Complex<R> a, Complex<R> b) {
    return Complex<R>(a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re);
}

namespace parts {

CYGRAD_SHORT Complex<R> scaled(Complex<R> z, R by) { return Complex<R>(z.re * by, z.im * by); }
CYGRAD_SHORT Complex<R> times_i(Complex<R> z) { return Complex<R>(-z.im, z.re); }
CYGRAD_SHORT Complex<R> over_i(Complex<R> z) { return Complex<R>(z.im, -z.re); }

CYGRAD_SHORT R larger(Complex<R> z) {
    R x = platform::fabs(z.re), y = platform::fabs(z.im);
    return y > x || x != x ? y : x;
}

// An even power of two that moves z away from overflow and from the subnormals.
CYGRAD_SHORT R safe_scale(Complex<R> z) {
    constexpr R BOOST = 1 / (Format<R>::EPSILON * Format<R>::EPSILON);
    R size = larger(z);
    if (size > Format<R>::LARGEST / 4) return R(0.25);
    return size < Format<R>::SMALLEST_NORMAL / Format<R>::EPSILON ? BOOST : R(1);
}

// Whether a sum of squares has neither overflowed nor lost digits to the subnormals.
CYGRAD_SHORT bool is_moderate(R square) {
    return square > Format<R>::SMALLEST_NORMAL / Format<R>::EPSILON && square < Format<R>::LARGEST;
}

// Whether 1 is lost beside z.
CYGRAD_SHORT bool is_huge(Complex<R> z) { return larger(z) > 1 / Format<R>::EPSILON; }

// z * exp(x), which may be finite where exp(x) is not. A zero part stays zero.
CYGRAD_LONG Complex<R> times_exp(Complex<R> z, R x) {
    bool split = x > R((Format<R>::BIAS - 1) * LN_2);
    R factor = platform::exp(split ? x / 4 : x);
    for (int i = split ? 4 : 1; i > 0; i--) {
        if (z.re != 0) z.re *= factor;
        if (z.im != 0) z.im *= factor;
    }
    return z;
}

CYGRAD_LONG Complex<R> unit(R angle) {
    return Complex<R>(platform::cos(angle), platform::sin(angle));
}

// (a * cosh(x), b * sinh(x)), without overflowing early. A zero `b` or `x` gives a zero.
CYGRAD_LONG Complex<R> times_cosh_sinh(R a, R b, R x) {
    R size = platform::fabs(x);
    if (size > 40) return times_exp(Complex<R>(a / 2, (x < 0 ? -b : b) / 2), size);
    if (x != x) return Complex<R>(a == 0 ? a : x, b == 0 ? b : x);
    return Complex<R>(a * platform::cosh(x), x == 0 && b != b ? x : b * platform::sinh(x));
}

}  // namespace parts

// Smith's method, which never squares the divisor.
CYGRAD_LONG Complex<R> operator/(Complex<R> a, Complex<R> b) {
    if (b.im == 0) return Complex<R>(a.re / b.re, a.im / b.re);
    R a_scale = parts::safe_scale(a), b_scale = parts::safe_scale(b);
    a = parts::scaled(a, a_scale);
    b = parts::scaled(b, b_scale);
    if (platform::fabs(b.re) < platform::fabs(b.im)) {
        a = parts::over_i(a);
        b = parts::over_i(b);
    }
    R ratio = b.im / b.re, divisor = b.re + b.im * ratio;
    Complex<R> quotient((a.re + a.im * ratio) / divisor, (a.im - a.re * ratio) / divisor);
    return parts::scaled(quotient, b_scale / a_scale);
}

CYGRAD_SHORT Complex<R> real(Complex<R> z) { return Complex<R>(z.re); }
CYGRAD_SHORT Complex<R> imag(Complex<R> z) { return Complex<R>(z.im); }
CYGRAD_SHORT Complex<R> conj(Complex<R> z) { return Complex<R>(z.re, -z.im); }
CYGRAD_SHORT Complex<R> angle(Complex<R> z) { return Complex<R>(platform::atan2(z.im, z.re)); }
CYGRAD_SHORT Complex<R> isnan(Complex<R> z) { return Complex<R>(z != z); }

CYGRAD_SHORT Complex<R> abs(Complex<R> z) {
    R square = z.re * z.re + z.im * z.im;
    if (parts::is_moderate(square)) return Complex<R>(platform::sqrt(square));
    return Complex<R>(platform::hypot(z.re, z.im));
}

CYGRAD_SHORT Complex<R> isinf(Complex<R> z) {
    return Complex<R>(platform::is_infinite(z.re) || platform::is_infinite(z.im));
}

CYGRAD_SHORT Complex<R> isfinite(Complex<R> z) {
    return Complex<R>(platform::is_finite(z.re) && platform::is_finite(z.im));
}

CYGRAD_LONG Complex<R> sgn(Complex<R> z) {
    if (R square = z.re * z.re + z.im * z.im; parts::is_moderate(square)) {
        R length = platform::sqrt(square);
        return Complex<R>(z.re / length, z.im / length);
    }
    if (z == Complex<R>(0)) return Complex<R>(0);
    z = parts::scaled(z, parts::safe_scale(z));
    return z / abs(z);
}

CYGRAD_LONG Complex<R> sqrt(Complex<R> z) {
    if (z == Complex<R>(0)) return Complex<R>(0, z.im);
    if (platform::is_infinite(z.im)) return Complex<R>(infinity(), z.im);
    R scale = parts::safe_scale(z);
    R doubled = platform::fabs(z.re * scale) + abs(parts::scaled(z, scale)).re;
    R major = platform::sqrt(doubled / 2) / platform::sqrt(scale);
    R minor = platform::fabs(z.im) / (2 * major);
    if (z.re >= 0) return Complex<R>(major, platform::copysign(minor, z.im));
    return Complex<R>(minor, platform::copysign(major, z.im));
}

CYGRAD_LONG Complex<R> exp(Complex<R> z) {
    if (platform::is_infinite(z.re) && !platform::is_finite(z.im)) {
        return z.re < 0 ? Complex<R>(0) : Complex<R>(z.re, not_a_number());
    }
    return parts::times_exp(parts::unit(z.im), z.re);
}

CYGRAD_LONG Complex<R> exp2(Complex<R> z) {
    if (!(platform::fabs(z.re) < Format<R>::BIAS)) return exp(parts::scaled(z, R(LN_2)));
    return parts::scaled(parts::unit(z.im * R(LN_2)), platform::exp2(z.re));
}

CYGRAD_LONG Complex<R> expm1(Complex<R> z) {
    if (!(platform::fabs(z.re) < 1)) return exp(z) - Complex<R>(1);
    Complex<R> turn = parts::unit(z.im);
    R half_sine = platform::sin(z.im / 2);
    return Complex<R>(platform::expm1(z.re) * turn.re - 2 * half_sine * half_sine,
                      platform::exp(z.re) * turn.im);
}

CYGRAD_LONG Complex<R> log(Complex<R> z) {
    R major = parts::larger(z), phase = angle(z).re;
    if (major > R(0.5) && major < 2) {
        R minor = major == platform::fabs(z.re) ? z.im : z.re;
        return Complex<R>(platform::log1p((major - 1) * (major + 1) + minor * minor) / 2, phase);
    }
    R scale = parts::safe_scale(z);
    return Complex<R>(platform::log(abs(parts::scaled(z, scale)).re) - platform::log(scale), phase);
}

CYGRAD_SHORT Complex<R> log2(Complex<R> z) { return parts::scaled(log(z), R(LOG2_E)); }
CYGRAD_SHORT Complex<R> log10(Complex<R> z) { return parts::scaled(log(z), R(LOG10_E)); }

CYGRAD_LONG Complex<R> log1p(Complex<R> z) {
    Complex<R> shifted(1 + z.re, z.im);
    if (!(parts::larger(z) < R(0.5))) return log(shifted);
    return Complex<R>(platform::log1p(z.re * (2 + z.re) + z.im * z.im) / 2, angle(shifted).re);
}

CYGRAD_LONG Complex<R> cosh(Complex<R> z) {
    Complex<R> turn = parts::unit(z.im);
    return parts::times_cosh_sinh(turn.re, turn.im, z.re);
}

CYGRAD_LONG Complex<R> sinh(Complex<R> z) {
    Complex<R> turn = parts::unit(z.im);
    Complex<R> swapped = parts::times_cosh_sinh(turn.im, turn.re, z.re);
    return Complex<R>(swapped.im, swapped.re);
}

CYGRAD_LONG Complex<R> tanh(Complex<R> z) {
    if (z.im == 0) return Complex<R>(platform::tanh(z.re), z.im);
    if (platform::fabs(z.re) > 20) {
        Complex<R> turn = parts::unit(platform::is_infinite(z.re) && isfinite(imag(z)).re == 0
                                          ? R(0) : z.im);
        R decay = platform::exp(-2 * platform::fabs(z.re));
        return Complex<R>(turn.re == turn.re ? platform::copysign(R(1), z.re) : turn.re,
                          4 * turn.re * turn.im * decay);
    }
    R tangent = platform::tan(z.im), secant_squared = 1 + tangent * tangent;
    R sine = platform::sinh(z.re), divisor = 1 + secant_squared * sine * sine;
    return Complex<R>(z.re == 0 ? z.re : secant_squared * sine * platform::cosh(z.re) / divisor,
                      tangent / divisor);
}

CYGRAD_SHORT Complex<R> cos(Complex<R> z) { return cosh(parts::times_i(z)); }
CYGRAD_SHORT Complex<R> sin(Complex<R> z) { return parts::over_i(sinh(parts::times_i(z))); }
CYGRAD_SHORT Complex<R> tan(Complex<R> z) { return parts::over_i(tanh(parts::times_i(z))); }

namespace parts {

// asin(z) is (arcsine, height), and acos(z) is (arccosine, -height).
template <class R>
struct Arcs {
    R arcsine, arccosine, height;
};

CYGRAD_LONG Arcs<R> arcs(Complex<R> z) {
    if (is_huge(z)) {
        R y = platform::fabs(z.im);
        return {platform::atan2(z.re, y), platform::atan2(y, z.re),
                platform::copysign(log(z).re + R(LN_2), z.im)};
    }
    if (z.re == 0) return {z.re, R(PI / 2), platform::asinh(z.im)};
    Complex<R> below = sqrt(Complex<R>(1 - z.re, -z.im)), above = sqrt(Complex<R>(1 + z.re, z.im));
    return {platform::atan2(z.re, below.re * above.re - below.im * above.im),
            2 * platform::atan2(below.re, above.re),
            platform::asinh(below.re * above.im - below.im * above.re)};
}

}  // namespace parts

CYGRAD_SHORT Complex<R> asin(Complex<R> z) {
    parts::Arcs<R> arcs = parts::arcs(z);
    return Complex<R>(arcs.arcsine, arcs.height);
}

CYGRAD_SHORT Complex<R> acos(Complex<R> z) {
    parts::Arcs<R> arcs = parts::arcs(z);
    return Complex<R>(arcs.arccosine, -arcs.height);
}

CYGRAD_SHORT Complex<R> acosh(Complex<R> z) {
    parts::Arcs<R> arcs = parts::arcs(z);
    return Complex<R>(platform::fabs(arcs.height), platform::copysign(arcs.arccosine, z.im));
}

CYGRAD_LONG Complex<R> atanh(Complex<R> z) {
    R quarter_turn = z.im != z.im ? z.im : platform::copysign(R(PI / 2), z.im);
    if (isinf(z).re != 0) return Complex<R>(platform::copysign(R(0), z.re), quarter_turn);
    if (parts::is_huge(z)) return Complex<R>((Complex<R>(1) / z).re, z != z ? z.re + z.im
                                                                            : quarter_turn);
    R x = platform::fabs(z.re), y = z.im;
    R stretch = x == 1 && platform::fabs(y) < Format<R>::EPSILON
                    ? (R(LN_2) - platform::log(platform::fabs(y))) / 2
                    : x == 0 ? x : platform::log1p(4 * x / ((1 - x) * (1 - x) + y * y)) / 4;
    return Complex<R>(platform::copysign(stretch, z.re),
                      platform::atan2(2 * y, (1 - x) * (1 + x) - y * y) / 2);
}

CYGRAD_SHORT Complex<R> asinh(Complex<R> z) { return parts::over_i(asin(parts::times_i(z))); }
CYGRAD_SHORT Complex<R> atan(Complex<R> z) { return parts::over_i(atanh(parts::times_i(z))); }

CYGRAD_LONG Complex<R> sigmoid(Complex<R> z) {
    Complex<R> one(1), decay = exp(z.re < 0 ? z : -z);
    return (z.re < 0 ? decay : one) / (one + decay);
}

// Small whole exponents multiply, so that i squared is exactly -1 and zero has its powers.
CYGRAD_LONG Complex<R> pow(Complex<R> base, Complex<R> exponent) {
    Complex<R> zero(0), one(1);
    if (exponent == zero) return one;
    if (base == zero && exponent.re > 0) return zero;
    R size = platform::fabs(exponent.re);
    if (exponent.im == 0 && size <= 64 && size == platform::trunc(size)) {
        Complex<R> square = exponent.re < 0 ? one / base : base;
        int count = int(size);
        for (; count % 2 == 0; count /= 2) square = square * square;
        Complex<R> power = square;
        while (count /= 2) {
            square = square * square;
            if (count % 2) power = power * square;
        }
        return power;
    }
    return exp(exponent.im == 0 ? parts::scaled(log(base), exponent.re) : exponent * log(base));
}

#undef CYGRAD_SHORT
#undef CYGRAD_LONG

}  // namespace cygrad::math
