// Gamma draws, and how fast they move with their shapes.
#include <cmath>
#include <utility>

#include "kernels/random/draws.h"

namespace cygrad::cpu::random {
namespace {

CYGRAD_INLINE double next_fraction(Drawing& stream) {
    const uint32_t words[] = {stream->next(), stream->next()};
    return fraction<double>(words, 0);
}

CYGRAD_INLINE double next_normal(Drawing& stream) {
    Position& at = stream->at;
    if (at.has_spare) return at.has_spare = false, std::exchange(at.spare, 0);
    double for_angle = next_fraction(stream);
    NormalPair pair(next_fraction(stream), for_angle);
    at.has_spare = true, at.spare = pair.second;
    return pair.first;
}

// By the method of Marsaglia and Tsang, for a shape of at least 1.
CYGRAD_INLINE double next_gamma(Drawing& stream, double shape) {
    const double d = shape - 1.0 / 3, c = 1 / std::sqrt(9 * d);
    while (true) {
        double x = next_normal(stream), root = 1 + c * x;
        if (root <= 0) continue;
        double v = root * root * root, u = 1 - next_fraction(stream), square = x * x;
        if (u < 1 - 0.0331 * square * square) return d * v;
        if (std::log(u) < square / 2 + d * (1 - v + std::log(v))) return d * v;
    }
}

// With `logs`, the draws' logarithms, which stay apart where small shapes round the draws to 0.
void draw_gamma(DenseOut out, DenseIn shapes, const Twister* source, bool logs) {
    out.require_like(shapes);
    Drawing stream(source);
    char* given = shapes->data;
    Elements(out).fill<double>(FLOAT64, [&](double* values, int64_t n) {
        transfer(dense_tile(values, FLOAT64, n), dense_tile(given, out->dtype, n), 1, n);
        given += n * itemsize(out->dtype);
        if (std::any_of(values, values + n, [](double shape) { return shape < 0; })) {
            fail(RUNTIME_FAILURE, "invalid parameters for gamma: shape < 0");
        }
        vectorised([&](auto) CYGRAD_INLINE_LAMBDA {
            // A shape below 1 is raised by 1, and its draw is shrunk by a power of a fraction.
            double shrinks[CHUNK], powers[CHUNK];
            for (int64_t i = 0; i < n; i++) {
                const double shape = values[i];
                shrinks[i] = powers[i] = 1;
                if (!(shape > 0)) continue;
                if (shape < 1) shrinks[i] = 1 - next_fraction(stream), powers[i] = shape;
                values[i] = next_gamma(stream, shape + (shape < 1));
            }
            double* const drawn = values;
            const int64_t count = n;
            for (int64_t i = 0; i < count; i++) shrinks[i] = math::log(shrinks[i]) / powers[i];
            if (logs) {
                for (int64_t i = 0; i < count; i++) drawn[i] = math::log(drawn[i]) + shrinks[i];
            } else {
                for (int64_t i = 0; i < count; i++) drawn[i] *= math::exp(shrinks[i]);
            }
        });
    });
}
CYGRAD_KERNEL(draw_gamma).dtypes(FLOATS).cost(256);

// The slope d log(x) / da of a draw x of shape a, at a fixed quantile, in three regions.
constexpr double LARGE_SHAPE = 10;
constexpr int LANES = 16, ORDERS = 12, DEGREE = 22;

// The slope is h(u) / a, where u = log(x / a) and h' / a + (1 - exp(u)) h = digamma(a) - log(x).
// In powers of 1 / a, the first term of h is f = u / (exp(u) - 1), and after a term g comes
// f (g'(u) - g'(0)) / u.
struct Expansion {
    double terms[ORDERS][DEGREE] = {};  // Their Taylor series, which serve for |u| <= 1.

    constexpr Expansion() {
        constexpr int LENGTH = DEGREE + 2 * ORDERS;
        double first[LENGTH] = {1}, term[LENGTH] = {1};
        for (int n = 1; n < LENGTH; n++) {
            double factorial = 1;
            for (int k = 1; k <= n; k++) first[n] -= first[n - k] / (factorial *= k + 1);
            term[n] = first[n];
        }
        for (auto& kept : terms) {
            double next[LENGTH] = {};
            for (int n = 0; n < DEGREE; n++) kept[n] = term[n];
            for (int n = 0; n + 2 < LENGTH; n++) {
                for (int k = 0; k <= n; k++) next[n] += (k + 2) * term[k + 2] * first[n - k];
            }
            for (int n = 0; n < LENGTH; n++) term[n] = next[n];
        }
    }
};

CYGRAD_INLINE void expand(double* slopes, const double* a, const double* u) {
    static constexpr Expansion EXPANSION;
    double inverse[LANES], term[LANES];
    for (int i = 0; i < LANES; i++) slopes[i] = 0, inverse[i] = 1 / a[i];
    for (int order = ORDERS - 1; order >= 0; order--) {
        std::fill_n(term, LANES, 0.0);
        for (int n = DEGREE - 1 - order; n >= 0; n--) {
            for (int i = 0; i < LANES; i++) term[i] = term[i] * u[i] + EXPANSION.terms[order][n];
        }
        for (int i = 0; i < LANES; i++) slopes[i] = (slopes[i] + term[i]) * inverse[i];
    }
}

// From the series of the lower tail, whose terms are the products of x / (a + k).
CYGRAD_INLINE void sum_lower_tail(double* slopes, const double* a, const double* x,
                                  const double* logs, double tolerance) {
    double term[LANES], total[LANES], harmonic[LANES] = {}, weighted[LANES] = {};
    std::fill_n(term, LANES, 1.0), std::fill_n(total, LANES, 1.0);
    int k = 1;
    for (int64_t open = 1; open || k < 10;) {
        for (int end = k + 4; k < end; k += 2) {
            for (int i = 0; i < LANES; i++) {
                double near = a[i] + k, far = near + 1, both = 1 / (near * far);
                double to_near = far * both, to_far = near * both;
                double one = term[i] * x[i] * to_near, other = one * x[i] * to_far;
                total[i] += one + other, term[i] = other;
                weighted[i] += (one + other) * (harmonic[i] + to_near) + other * to_far;
                harmonic[i] += to_near + to_far;
            }
        }
        open = 0;
        for (int i = 0; i < LANES; i++) open |= term[i] > tolerance;
    }
    for (int i = 0; i < LANES; i++) {
        double inverse = 1 / (a[i] + k), square = inverse * inverse;
        double digamma = math::log(a[i] + k) - harmonic[i] -
                         (inverse / 2 + square * math::polynomials::digamma_series(square));
        slopes[i] = (weighted[i] - (logs[i] - digamma) * total[i]) / a[i];
    }
}

// From Legendre's continued fraction of the upper tail.
double sum_upper_tail(double a, double x, double log) {
    double rest = 0, slope = 0;
    for (int k = 48; k >= 0; k--) {
        double inverse = 1 / (x + (2 * k + 1) - a - rest), rise = (1 + slope) * inverse;
        rest = k ? k * (k - a) * inverse : inverse;
        slope = rest * rise - k * inverse;
    }
    return rest * (log - math::digamma(a)) + slope;
}

template <class T>
CYGRAD_INLINE void find_slopes(T* out, const T* shapes, const T* given, int count) {
    double a[LANES], logs[LANES], x[LANES], u[LANES], low[LANES], lower[LANES], expanded[LANES];
    std::fill_n(a, LANES, 1.0), std::fill_n(logs, LANES, 0.0);
    for (int i = 0; i < count; i++) a[i] = shapes[i], logs[i] = given[i];
    for (int i = 0; i < LANES; i++) x[i] = math::exp(logs[i]), u[i] = logs[i] - math::log(a[i]);
    bool is_large[LANES], is_low[LANES], any_large = false, any_low = false;
    for (int i = 0; i < LANES; i++) {
        is_large[i] = (a[i] >= LARGE_SHAPE) & (std::abs(u[i]) <= 1);
        is_low[i] = !is_large[i] & (a[i] > 0) & (x[i] < 2 * a[i] + 4) & (a[i] < 1e150);
        low[i] = is_low[i] ? x[i] : 0;
        any_large |= is_large[i], any_low |= is_low[i] & (i < count);
    }
    if (any_large) expand(expanded, a, u);
    if (any_low) sum_lower_tail(lower, a, low, logs, sizeof(T) == 4 ? 1e-10 : 1e-16);
    for (int i = 0; i < count; i++) {
        bool is_high = (a[i] > 0) & (x[i] > a[i]);
        out[i] = T(is_large[i] ? expanded[i]
                   : is_low[i] ? lower[i]
                   : is_high   ? sum_upper_tail(a[i], x[i], logs[i])
                               : NAN);
    }
}

void gamma_log_slope(DenseOut out, DenseIn shapes, DenseIn logs) {
    out.require_like(shapes), logs.require_like(shapes);
    with_real(out->dtype, [&](auto zero) {
        typedef decltype(zero) T;
        const int64_t count = out->numel;
        parallel_for(parts_of(count, LANES), 256 * count, [&](int64_t begin, int64_t end) {
            vectorised(count * sizeof(T), [&](auto) CYGRAD_INLINE_LAMBDA {
                for (int64_t i = begin * LANES; i < end * LANES; i += LANES) {
                    find_slopes(out.data<T>() + i, shapes.data<T>() + i, logs.data<T>() + i,
                                int(smaller(LANES, count - i)));
                }
            });
        });
    });
}
CYGRAD_KERNEL(gamma_log_slope).dtypes(REALS).cost(256);

}  // namespace
}  // namespace cygrad::cpu::random
