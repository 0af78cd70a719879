// The polynomials behind vector_math.h. Each is a minimax fit (Lawson's iteration against mpmath)
// of the function in its comment, weighted by its share of the final result. Coefficients were
// rounded one at a time, lowest first, and the rest fitted again.
#pragma once

#include "math_base.h"

namespace cygrad::math::polynomials {

// Lowest power first. Taking terms in pairs halves the chain of dependent operations.
template <class R, class... Rest>
CYGRAD_INLINE R evaluate(R x, R constant, R linear, Rest... rest) {
    if constexpr (sizeof...(rest) == 0) return constant + linear * x;
    else if constexpr (sizeof...(rest) == 1) return constant + (linear + (rest + ...) * x) * x;
    else return (constant + linear * x) + (x * x) * evaluate(x, rest...);
}

// (exp(r) - 1 - r) / r^2, for |r| <= ln(2) / 2.
CYGRAD_INLINE float exp_tail(float x) {
    return evaluate(x, 0.49999997f, 0.16666545f, 0.04166744f, 0.008366447f, 0.0013870529f);
}

CYGRAD_INLINE double exp_tail(double x) {
    return evaluate(x, 0.5000000000000006, 0.16666666666666605, 0.041666666666573225,
                    0.00833333333337973, 0.0013888888932612944, 0.000198412697406972,
                    2.4801504064646206e-05, 2.7557387525839823e-06, 2.7626510989294067e-07,
                    2.5060368248004314e-08);
}

// (2 atanh(s) - 2s) / s^3 in z = s^2, for |s| <= 3 - sqrt(8).
CYGRAD_INLINE float log_tail(float x) {
    return evaluate(x, 0.66666776f, 0.3997757f, 0.2987134f);
}

CYGRAD_INLINE double log_tail(double x) {
    return evaluate(x, 0.6666666666666735, 0.3999999999940996, 0.28571428743457883,
                    0.2222219846005632, 0.18183570405756477, 0.15313889535428735,
                    0.14797617109003997);
}

// (tanh(x) - x) / x^3 in z = x^2, for |x| <= 0.625.
CYGRAD_INLINE float tanh_tail(float x) {
    return evaluate(x, -0.33333284f, 0.13331486f, -0.053743172f, 0.020649709f, -0.005716203f);
}

CYGRAD_INLINE double tanh_tail(double x) {
    return evaluate(x, -0.33333333333332876, 0.1333333333326475, -0.05396825393242194,
                    0.021869487600829823, -0.008863221306642684, 0.0035919914822364033,
                    -0.001454970074261524, 0.0005863513035421898, -0.00022863107463706728,
                    7.721692141514094e-05, -1.6106525812810845e-05);
}

// (sinh(x) - x) / x^3 in z = x^2, for |x| <= 1.
CYGRAD_INLINE float sinh_tail(float x) {
    return evaluate(x, 0.16666667f, 0.008333311f, 0.00019842635f, 2.783925e-06f);
}

CYGRAD_INLINE double sinh_tail(double x) {
    return evaluate(x, 0.16666666666666669, 0.008333333333332915, 0.0001984126984158948,
                    2.7557319108303143e-06, 2.5052130724286078e-08, 1.6056681661100892e-10,
                    7.775908027023933e-13);
}

// (sin(r) - r) / r^3 in z = r^2, for |r| <= 0.81.
CYGRAD_INLINE float sin_tail(float x) {
    return evaluate(x, -0.16666652f, 0.008332013f, -0.00019495367f);
}

CYGRAD_INLINE double sin_tail(double x) {
    return evaluate(x, -0.16666666666666616, 0.008333333333318343, -0.00019841269826527036,
                    2.7557312548444527e-06, -2.5050578668659695e-08, 1.5886392754432577e-10);
}

// (cos(r) - 1) / r^2 in z = r^2, for |r| <= 0.81.
CYGRAD_INLINE float cos_tail(float x) {
    return evaluate(x, -0.5f, 0.04166664f, -0.001388712f, 2.4410061e-05f);
}

CYGRAD_INLINE double cos_tail(double x) {
    return evaluate(x, -0.5, 0.04166666666666657, -0.0013888888888868476, 2.480158728592895e-05,
                    -2.755731332127076e-07, 2.0875582851074746e-09, -1.135237873686313e-11);
}

// (asin(x) - x) / x^3 in z = x^2, for |x| <= 1/2.
CYGRAD_INLINE float asin_tail(float x) {
    return evaluate(x, 0.16666754f, 0.07495253f, 0.04547591f, 0.024152815f, 0.042210512f);
}

CYGRAD_INLINE double asin_tail(double x) {
    return evaluate(x, 0.16666666666665383, 0.07500000000342925, 0.04464285682356877,
                    0.030381959327991925, 0.022371753596720327, 0.0173597700542642,
                    0.013884608411468914, 0.012173216760129446, 0.006511113108005662,
                    0.0195732219802814, -0.016293037950778765, 0.031958279365831455);
}

// (atan(x) - x) / x^3 in z = x^2, for |x| <= 1.
CYGRAD_INLINE float atan_tail(float x) {
    return evaluate(x, -0.33333167f, 0.19994146f, -0.14214267f, 0.1067914f, -0.07580963f,
                    0.043557726f, -0.016583594f, 0.0029751607f);
}

CYGRAD_INLINE double atan_tail(double x) {
    return evaluate(x, -0.33333333333333093, 0.1999999999995546, -0.1428571428280321,
                    0.11111111013672452, -0.09090907119542081, 0.07692281189232832,
                    -0.06666415012106161, 0.0588059261558983, -0.05253805734387815,
                    0.047232937246814974, -0.04221718197326935, 0.03669352393342942,
                    -0.029985548663748883, 0.0220851064447581, -0.013994932547004891,
                    0.0072633131447796305, -0.0029193169955438305, 0.0008434753730611441,
                    -0.00015479499971010832, 1.3489071099987842e-05);
}

// erf(x) / x - 1 in z = x^2, for |x| <= 1.
CYGRAD_INLINE float erf_tail(float x) {
    return evaluate(x, 0.12837917f, -0.3761263f, 0.11283618f, -0.026855126f, 0.005190734f,
                    -0.00080307614f, 7.920368e-05f);
}

CYGRAD_INLINE double erf_tail(double x) {
    return evaluate(x, 0.12837916709551256, -0.3761263890318335, 0.11283791670937023,
                    -0.02686617064193935, 0.005223977596310703, -0.0008548325452334033,
                    0.0001205527916734931, -1.4924433654208449e-05, 1.6443680241319077e-06,
                    -1.6179838577799846e-07, 1.3596474887782824e-08, -7.566048905336724e-10);
}

// log(erfc(1 + t)), until erf rounds to 1. The error is weighted by erfc.
CYGRAD_INLINE float log_erfc(float x) {
    return evaluate(x, -1.8496056f, -2.63896f, -0.843218f, -0.04104742f, 0.009046683f,
                    -0.001157114f);
}

CYGRAD_INLINE double log_erfc(double x) {
    return evaluate(x, -1.8496055099332482, -2.638967514234783, -0.8431072563591642,
                    -0.04156109802898523, 0.010033825212912654, -0.0019779013962813088,
                    0.00023731707277476188, 2.6294764955606172e-05, -2.7196243714967246e-05,
                    9.667908402729434e-06, -2.1286980586758145e-06, 2.0257741820033699e-07,
                    5.914166403471841e-08, -3.3804246968409594e-08, 8.624632255110035e-09,
                    -1.337115307272355e-09, 1.211492465803233e-10, -4.9479734309611905e-12);
}

// ((1 + 2x) exp(x^2) erfc(x) - 1) / u in w = u - 1/2, where u = x / (x + 3), until erfc is 0.
CYGRAD_INLINE float erfc_tail(float x) {
    return evaluate(x, 0.50601614f, -1.5545167f, 2.728529f, -3.3827386f, 2.949043f, -1.5262014f,
                    0.0031481488f, 0.6363096f, -0.24121909f, -0.23922877f);
}

CYGRAD_INLINE double erfc_tail(double x) {
    return evaluate(x, 0.5060161165394593, -1.5545166575772418, 2.7285349603268765,
                    -3.3827473814104727, 2.9487375335302994, -1.5257613169173647,
                    0.008896724362121933, 0.6297308479667398, -0.29245223950444044,
                    -0.21364348143931433, 0.21191997420568834, 0.08856099622298359,
                    -0.13658234249831616, -0.0560832127418405, 0.08829248688855307,
                    0.050298275704128384, -0.05473303351441434, -0.04843080842520525,
                    0.028044196893481893, 0.03819136363796922, -0.00826102816352951,
                    -0.016595084574166922);
}

// exp_tail with digits to spare for pow.
CYGRAD_INLINE double precise_exp_tail(double x) {
    return evaluate(x, 0.5, 0.16666666666666682, 0.04166666666666649, 0.008333333333317778,
                    0.0013888888888998322, 0.00019841269894758435, 2.4801587081872918e-05,
                    2.755723626000166e-06, 2.755748626242565e-07, 2.5111621362460107e-08,
                    2.0849012791941073e-09);
}

// (2 atanh(s) - 2s - 2s^3 / 3) / s^5 in z = s^2, for |s| <= 3 - sqrt(8).
CYGRAD_INLINE double precise_log_tail(double x) {
    return evaluate(x, 0.4000000000000227, 0.28571428570091517, 0.2222222252138767,
                    0.1818178423637877, 0.15386763476433665, 0.13256671799459716,
                    0.1319770930783308);
}

// 2 atanh(s) / (s ln(2)) in z = s^2, to 37 bits.
CYGRAD_INLINE double short_log2(double x) {
    return evaluate(x, 2.8853900817901965, 0.9617966732086392, 0.577083609826811,
                    0.41167124565577545, 0.340757204250921);
}

// (2^r - 1) / r for |r| <= 1/2, to 28 bits.
CYGRAD_INLINE double short_exp2(double x) {
    return evaluate(x, 0.6931472028603823, 0.24022647914184647, 0.05550332463944052,
                    0.009618437283342888, 0.0013398876524736997, 0.00015353383592963017);
}

}  // namespace cygrad::math::polynomials
