// Local response normalisation, in doubles, where the squares of float32 fit. Larger values are
// measured in a unit for each position. local_response.py has the same formulas.
#include <cmath>

#include "kernels/work.h"
#include "runtime/kernel.h"
#include "runtime/tile.h"

namespace cygrad::cpu {
namespace {

constexpr int64_t TILE = 2048;

struct Response {
    int64_t size;
    double alpha, beta, k;
};

// Some positions of one sample, as a row for each channel.
struct Tile {
    int64_t start, channels, positions, width;

    int64_t count() const { return channels * width; }

    void read(double* to, Operand from) const {
        for (int64_t c = 0, size = itemsize(from->dtype); c < channels; c++) {
            cast(to + c * width, FLOAT64, from->data + (start + c * positions) * size, from->dtype,
                 width);
        }
    }

    void write(Operand to, const double* from) const {
        for (int64_t c = 0, size = itemsize(to->dtype); c < channels; c++) {
            cast(to->data + (start + c * positions) * size, to->dtype, from + c * width, FLOAT64,
                 width);
        }
    }

    // For each channel, adds the terms of so many channels before it, its own, and so many after.
    template <class Term>
    CYGRAD_INLINE void add_windows(double* sums, int64_t before, int64_t after,
                                   const Term& term) const {
        for (int64_t c = -std::min(before, channels); c <= std::min(after, channels); c++) {
            const int64_t shift = c * width, end = std::min(count(), count() - shift);
            CYGRAD_INDEPENDENT
            for (int64_t i = std::max<int64_t>(-shift, 0); i < end; i++) sums[i] += term(i + shift);
        }
    }

    // Gives each position its unit, and divides by it. False if all units are 1.
    CYGRAD_INLINE bool rescale(double* values, double* units) const {
        int64_t large = 0;
        for (int64_t i = 0; i < count(); i++) large += std::abs(values[i]) > 0x1p200;
        for (int64_t i = 0; large && i < width; i++) {
            double peak = 0x1p200;
            for (int64_t at = i; at < count(); at += width) {
                if (std::isfinite(values[at])) peak = std::max(peak, std::abs(values[at]));
            }
            units[i] = std::ldexp(1.0, std::ilogb(peak) - 200);
            for (int64_t at = i; at < count(); at += width) values[at] /= units[i];
        }
        return large;
    }
};

// Writes the result, or with `grad` the gradient of the input.
void respond(Operand out, Operand input, Operand grad, const Response& r) {
    out.require_like(input);
    grad.require_like(input);
    require(r.size > 0);
    const int64_t samples = input.size(0), channels = input.size(1);
    const int64_t positions = input->numel / (samples * channels);
    const int64_t width = std::min(positions, std::max<int64_t>(TILE / channels, 16));
    const int64_t across = parts_of(positions, width), area = channels * width;
    const int64_t workers = workers_for(double(input->numel) * (40 + std::min(r.size, channels)));
    share<double>(samples * across, workers, 4 * area + width, [&](int64_t task, double* values) {
        const int64_t first = task % across * width;
        const Tile tile{task / across * channels * positions + first, channels, positions,
                        std::min(width, positions - first)};
        double *bases = values + area, *results = bases + area, *given = results + area;
        double* units = given + area;
        tile.read(values, input);
        if (grad) tile.read(given, grad);
        vectorised([&](auto) CYGRAD_INLINE_LAMBDA {
            const int64_t n = tile.count(), before = r.size / 2, after = (r.size - 1) / 2;
            const double gain = r.alpha / r.size, beta = r.beta;
            const bool scaled = tile.rescale(values, units);
            std::fill_n(bases, n, r.k);
            for (int64_t i = 0; scaled && i < n; i++) {
                bases[i] = r.k / units[i % tile.width] / units[i % tile.width];
            }
            tile.add_windows(bases, before, after, [=](int64_t i) CYGRAD_INLINE_LAMBDA {
                return values[i] * values[i] * gain;
            });
            const double* factors = grad ? given : values;
            CYGRAD_INDEPENDENT
            for (int64_t i = 0; i < n; i++) results[i] = factors[i] * math::pow(bases[i], -beta);
            if (grad) {
                CYGRAD_INDEPENDENT
                for (int64_t i = 0; i < n; i++) bases[i] = results[i] * values[i] / bases[i];
                std::fill_n(given, n, 0.0);
                tile.add_windows(given, after, before,
                                 [=](int64_t i) CYGRAD_INLINE_LAMBDA { return bases[i]; });
                CYGRAD_INDEPENDENT
                for (int64_t i = 0; i < n; i++) {
                    results[i] -= 2 * beta * gain * values[i] * given[i];
                }
            }
            for (int64_t i = 0; scaled && i < n; i++) {
                results[i] *= std::pow(units[i % tile.width], !grad - 2 * beta);
            }
        });
        tile.write(out, results);
    });
}

void local_response(DenseOut out, DenseIn input, int64_t size, double alpha, double beta,
                    double k) {
    respond(out, input, {}, {size, alpha, beta, k});
}
CYGRAD_KERNEL(local_response).dtypes(FLOATS).cost(40);

void local_response_backward(DenseOut out, DenseIn grad, DenseIn input, int64_t size, double alpha,
                             double beta, double k) {
    respond(out, input, grad, {size, alpha, beta, k});
}
CYGRAD_KERNEL(local_response_backward).dtypes(FLOATS).cost(40);

}  // namespace
}  // namespace cygrad::cpu
