// The gamma function's relatives, in double. special_math.h gives them their public names.
#pragma once

#include "math_base.h"
#include "special_polynomials.h"

namespace cygrad::math::special {

constexpr double NEGLIGIBLE = Format<double>::EPSILON / 4;
// From here on the series in Bernoulli numbers are as good as a double.
constexpr double ASYMPTOTIC = 10;

CYGRAD_INLINE bool is_whole(double x) { return x == platform::floor(x); }

#if defined(__CUDACC__)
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
#endif

CYGRAD_OUTLINE double digamma(double x) {
    if (x == 0) return -1 / x;
    double correction = 0;
    if (x < 0) {
        if (is_whole(x)) return not_a_number();
        correction = PI / platform::tan(PI * (x - platform::rint(x)));
        x = 1 - x;
    }
    // The reciprocals that lead up to the series are summed as one fraction.
    double above = 0, below = 1;
    for (; x < ASYMPTOTIC; x += 2) {
        double pair = x * (x + 1);
        above = above * pair + below * (2 * x + 1);
        below *= pair;
    }
    correction += above / below;
    double inverse = 1 / x, z = inverse * inverse;
    return (platform::log(x) - correction) - (inverse / 2 + z * polynomials::digamma_series(z));
}

CYGRAD_OUTLINE double trigamma(double x) {
    bool reflected = x < 0;
    double shifted = reflected ? 1 - x : x, sum = 0;
    for (; shifted < ASYMPTOTIC; shifted += 1) sum += 1 / (shifted * shifted);
    double inverse = 1 / shifted, z = inverse * inverse;
    sum += inverse + z * (0.5 + inverse * polynomials::trigamma_series(z));
    if (!reflected) return sum;
    double pole = PI / platform::sin(PI * (x - platform::rint(x)));
    return pole * pole - sum;
}

// The Hurwitz zeta function for x > 1 and q > 0: a few terms, and Euler-Maclaurin for the rest.
CYGRAD_OUTLINE double positive_zeta(double x, double q) {
    // B(2k) / (2k)!
    const double weights[] = {
        0.08333333333333333,   -0.001388888888888889,  3.306878306878307e-05,
        -8.267195767195768e-07, 2.08767569878681e-08,   -5.284190138687493e-10,
        1.3382536530684679e-11, -3.3896802963225827e-13, 8.586062056277845e-15,
        -2.174868698558062e-16};
    if (platform::is_infinite(x)) return platform::pow(q, -x);
    double sum = 0, base = q;
    for (int k = 1; base < x + 8; base = q + k++) {
        double term = platform::pow(base, -x);
        sum += term;
        if (term * (1 + base / (x - 1)) <= NEGLIGIBLE * sum) return sum;
    }
    double series = 0.5, rising = x / base, next = x + 1;
    for (double weight : weights) {
        series += weight * rising;
        rising *= (next / base) * ((next + 1) / base);
        next += 2;
    }
    return sum + platform::pow(base, 1 - x) * (1 / (x - 1) + series / base);
}

CYGRAD_OUTLINE double zeta(double x, double q) {
    if (x == 1) return infinity();
    if (x < 1) return not_a_number();
    if (q <= 0 && is_whole(q)) return infinity();
    if (x != x || q != q) return not_a_number();
    if (q > 0) return positive_zeta(x, q);
    if (!is_whole(x)) return not_a_number();
    // The terms with a negative base are the start of another such series.
    double above = positive_zeta(x, q - platform::floor(q));
    double below = positive_zeta(x, platform::ceil(q) - q), beyond = positive_zeta(x, 1 - q);
    return is_whole(x / 2) ? (above + below) - beyond : (above - below) + beyond;
}

// NaN unless n is whole and not negative.
CYGRAD_OUTLINE double polygamma(double n, double x) {
    if (n == 0) return digamma(x);
    if (n == 1) return trigamma(x);
    if (n < 0 || !is_whole(n)) return not_a_number();
    double factorial = is_whole(n / 2) ? -1 : 1;
    for (int k = 2; k <= n && platform::is_finite(factorial); k++) factorial *= k;
    return factorial * zeta(n + 1, x);
}

// log(gamma(1 + a)), with the slope making up for the digits of a that the sum loses.
CYGRAD_INLINE double lgamma1p(double a) {
    double sum = 1 + a;
    return lgamma(sum) + (a - (sum - 1)) * digamma(sum);
}

// x / a - 1 - log(x / a), without cancellation where x is near a.
CYGRAD_OUTLINE double log_shortfall(double a, double x) {
    double excess = (x - a) / a;
    if (!(platform::fabs(excess) < 0.5)) return excess - platform::log(x / a);
    double s = excess / (2 + excess), series = 0;
    for (int k = 35; k > 1; k -= 2) series = (series + 2.0 / k) * (s * s);
    return s * (excess - series);
}

// x^a exp(-x) / gamma(a + 1). For large a, Stirling's series cancels the huge parts on paper.
CYGRAD_OUTLINE double poisson_term(double a, double x) {
    if (a < ASYMPTOTIC) return platform::exp(a * platform::log(x) - x - lgamma(a + 1));
    double stirling = polynomials::stirling_series(1 / (a * a)) / a;
    return platform::exp(-a * log_shortfall(a, x) - stirling) / platform::sqrt(2 * PI * a);
}

// Temme's uniform expansion for large a and x near it, summed by the recurrence in Gil, Segura
// and Temme, "Numerical Methods for Special Functions" (2007), section 8.3.
CYGRAD_OUTLINE double uniform_gamma_ratio(double a, double x, bool upper) {
    constexpr int COUNT = 23;
    // The Taylor series of eta / (x / a - 1) in eta, from the first power.
    const double taylor[COUNT] = {
        -0.3333333333333333, 0.08333333333333333, -0.014814814814814815, 0.0011574074074074073,
        0.0003527336860670194, -0.0001787551440329218, 3.919263178522438e-05,
        -2.185448510679992e-06, -1.85406221071516e-06, 8.296711340953087e-07,
        -1.7665952736826078e-07, 6.707853543401498e-09, 1.0261809784240309e-08,
        -4.382036018453353e-09, 9.14769958223679e-10, -2.5514193994946248e-11,
        -5.830772132550426e-11, 2.4361948020667415e-11, -5.0276692801141755e-12,
        1.1004392031956135e-13, 3.371763262400985e-13, -1.392388722418162e-13,
        2.8534893807047445e-14};
    double shortfall = log_shortfall(a, x), inverse = 1 / a;
    double eta = platform::copysign(platform::sqrt(2 * shortfall), x - a);
    double series = 0, current = 0, previous = 0;
    for (int m = COUNT - 1; m >= 0; m--) {
        double next = taylor[m] + (m + 2) * inverse * previous;
        previous = current;
        current = next;
        series = series * eta + current;
    }
    double rest = series / (1 + previous * inverse) * platform::exp(-a * shortfall)
                  / platform::sqrt(2 * PI * a);
    double side = upper ? 1 : -1;
    return platform::erfc(side * eta * platform::sqrt(a / 2)) / 2 + side * rest;
}

CYGRAD_INLINE double lower_gamma_series(double a, double x) {
    double sum = 1, term = 1;
    for (int k = 1; term > NEGLIGIBLE * sum; k++) sum += term *= x / (a + k);
    return sum * poisson_term(a, x);
}

// For small a and x, where the lower ratio is too near 1 to subtract from it.
CYGRAD_INLINE double upper_gamma_series(double a, double x) {
    double sum = 0, term = 1;
    for (int k = 1; k <= 22; k++) sum += (term *= -x / k) / (a + k);
    double logarithm = a * platform::log(x) - lgamma1p(a);
    return -platform::expm1(logarithm) - platform::exp(logarithm) * a * sum;
}

// Legendre's continued fraction, as the series of the differences between its convergents.
CYGRAD_INLINE double upper_gamma_fraction(double a, double x) {
    double scale = a * poisson_term(a, x);
    if (!(scale > 0)) return 0;
    double ratio = 1 / (x - a + 1), term = ratio, sum = ratio;
    for (int k = 1; platform::fabs(term) > NEGLIGIBLE * sum; k++) {
        double shift = k * (k - a) * ratio;
        ratio = 1 / (x - a + (2 * k + 1) - shift);
        sum += term *= shift * ratio;
    }
    return sum * scale;
}

// The regularised incomplete gamma function: Q(a, x) if `upper`, and P(a, x) otherwise.
CYGRAD_OUTLINE double gamma_ratio(double a, double x, bool upper) {
    if (a < 0 || x < 0) return not_a_number();
    bool infinite_a = platform::is_infinite(a), infinite_x = platform::is_infinite(x);
    if (a == 0) return x > 0 ? !upper : not_a_number();
    if (infinite_a && infinite_x) return not_a_number();
    if (x == 0 || infinite_a) return upper;
    if (infinite_x) return !upper;
    if (a != a || x != x) return not_a_number();
    if (a > 20 && platform::fabs(x - a) < 0.4 * a) return uniform_gamma_ratio(a, x, upper);
    if (x > a && x > 1.25) {
        double complement = upper_gamma_fraction(a, x);
        return upper ? complement : 1 - complement;
    }
    if (upper && a < 1) return upper_gamma_series(a, x);
    double lower = lower_gamma_series(a, x);
    return upper ? 1 - lower : lower < 1 ? lower : 1;
}

CYGRAD_INLINE double igamma(double a, double x) { return gamma_ratio(a, x, false); }
CYGRAD_INLINE double igammac(double a, double x) { return gamma_ratio(a, x, true); }

}  // namespace cygrad::math::special
