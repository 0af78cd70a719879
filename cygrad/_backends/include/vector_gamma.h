// The CPU's lgamma and digamma in float32, computed in double. See Note [Vectorisable maths].
#pragma once

#include "special_polynomials.h"
#include "vector_trigonometry.h"

namespace cygrad::math::vectorised {

// Both functions reflect a negative x to 1 - x, and step a small one up to where a series holds.
struct GammaSteps {
    double far;
    double product, slope;  // Of the arguments that were stepped over, and its derivative.
    double sine, cosine;    // Of pi times the distance from x to the nearest whole number.

    CYGRAD_INLINE explicit GammaSteps(double x) {
        double near = select(x < 0, 1 - x, x), pair = near * (near + 7);
        double outer = pair * (pair + 12), inner = (pair + 6) * (pair + 10);
        bool steps = near < 8;
        far = select(steps, near + 8, near);
        product = select(steps, outer * inner, 1.0);
        slope = select(steps, (2 * near + 7) * ((2 * pair + 12) * inner + (2 * pair + 16) * outer),
                       0.0);
        double rest = x - rint(x);
        Angle<double> angle(PI * fabs(rest));
        sine = angle.wave(0);
        cosine = times_sign(angle.wave(1), rest);
    }
};

CYGRAD_INLINE float lgamma(float argument) {
    constexpr double LOG_ROOT_2PI = 0.91893853320467274178;
    double x = argument;
    GammaSteps at(x);
    double inverse = 1 / at.far;
    double series = (at.far - 0.5) * log(at.far) - at.far + LOG_ROOT_2PI +
                    inverse * polynomials::stirling_series(inverse * inverse);
    double value = series - log(select(x < 0, at.product * PI / at.sine, fabs(at.product)));
    float result = float(select(x < 0, -value, value));
    result = select(argument == 1, 0.0f, select(argument == 2, 0.0f, result));
    return select(fabs(argument) > Format<float>::LARGEST, fabs(argument), result);
}

CYGRAD_INLINE float digamma(float argument) {
    double x = argument;
    GammaSteps at(x);
    double inverse = 1 / at.far, square = inverse * inverse;
    double series = log(at.far) - (inverse / 2 + square * polynomials::digamma_series(square));
    double pole = select(at.sine == 0, not_a_number(), PI * at.cosine / at.sine);
    return float(series - at.slope / at.product - select(x < 0, pole, 0.0));
}

}  // namespace cygrad::math::vectorised
