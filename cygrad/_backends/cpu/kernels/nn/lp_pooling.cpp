// The root of the sum of powers in each window. No power overflows or underflows on the way.
#include <math.h>

#include "kernels/nn/planes.h"

namespace cygrad::cpu::planes {
namespace {

struct Power {
    double exponent;
    int whole;  // The exponent, if a few products can stand in for `pow`; otherwise -1.

    explicit Power(double p) : exponent(p), whole(0 <= p && p <= 8 && p == int(p) ? int(p) : -1) {}

    CYGRAD_INLINE double operator()(double x) const {
        if (whole == 2) return x * x;
        if (whole == 1) return x;
        if (whole < 0) return exponent == 0.5 ? sqrt(x) : pow(x, exponent);
        double product = 1;
        for (int i = 0; i < whole; i++) product *= x;
        return product;
    }
};

struct Window {
    Span spans[3];
    int64_t height, width;
    double share;  // One that is cut short counts as if it were whole.

    template <class Body>
    CYGRAD_INLINE void each(const Body& body) const {
        for (int64_t z = spans[0].first; z < spans[0].end; z++) {
            for (int64_t y = spans[1].first; y < spans[1].end; y++) {
                int64_t row = (z * height + y) * width;
                for (int64_t x = spans[2].first; x < spans[2].end; x++) body(row + x);
            }
        }
    }
};

// The sum of the powers of a window's values, each of them times `scale`, a power of two.
struct Sum {
    double total = 0, scale = 1;

    template <class S>
    CYGRAD_INLINE Sum(const Window& window, const S* plane, const Power& power) {
        window.each([&](int64_t i) { total += power(double(plane[i])); });
        if (power.exponent >= 1 && !(0x1p-500 < fabs(total) && fabs(total) < 0x1p500)) {
            double peak = 0;
            window.each([&](int64_t i) { peak = std::max(peak, fabs(double(plane[i]))); });
            if (peak > 0 && isfinite(peak)) {
                scale = ldexp(1.0, -std::clamp(ilogb(peak), -1022, 1022)), total = 0;
                window.each([&](int64_t i) { total += power(double(plane[i]) * scale); });
            }
        }
        total *= window.share;
    }
};

struct Windows {
    Planes from, to;
    PerDim widths, steps;
    double taps = 1, work;

    Windows(Operand pooled, Operand source, Ints size, Ints kernel, Ints stride)
        : from(source, size.count), to(planes_like(pooled, source, size.count)),
          widths(kernel, size.count, 1), steps(stride, size.count, 1) {
        to.require_dims(size);
        for (int dim = 0; dim < 3; dim++) {
            require(to.dims[dim] - 1 <= (from.dims[dim] - 1) / steps[dim]);
            taps *= widths[dim];
        }
        work = (8 * taps + 32) * pooled->numel;
    }

    CYGRAD_INLINE Span span(int dim, int64_t window) const {
        int64_t first = window * steps[dim];
        return {first, first + std::min(widths[dim], from.dims[dim] - first)};
    }

    // Calls `body(window)` along one row of results.
    template <class Body>
    CYGRAD_INLINE void along(int64_t z, int64_t y, const Body& body) const {
        Span deep = span(0, z), down = span(1, y);
        double rows = double(deep.end - deep.first) * double(down.end - down.first);
        for (int64_t x = 0; x < to.dims[2]; x++) {
            Span across = span(2, x);
            double count = rows * double(across.end - across.first);
            double share = count == taps ? 1 : taps / count;
            body(Window{{deep, down, across}, from.dims[1], from.dims[2], share});
        }
    }
};

void lp_pool(DenseOut out, DenseIn source, double p, Ints size, Ints kernel, Ints stride) {
    Windows windows(out, source, size, kernel, stride);
    const Planes &from = windows.from, &to = windows.to;
    Power power(p), root(1 / p);
    with_float(source->dtype, [&](auto stored) {
        typedef decltype(stored) S;
        parallel_allocating(out->numel / to.dims[2], windows.work, [&](int64_t row, int64_t end) {
            S* result = out.data<S>() + row * to.dims[2];
            for (RowCursor at(to, row); row < end; row++, at.advance()) {
                const S* plane = source.data<S>() + at.plane * from.area;
                windows.along(at.z, at.y, [&](const Window& window) {
                    Sum sum(window, plane, power);
                    double value = root(sum.total);
                    *result++ = S(sum.scale == 1 ? value : value / sum.scale);
                });
            }
        });
    });
}
CYGRAD_KERNEL(lp_pool).dtypes(FLOATS).cost(32).plan(overlapping);

// A window whose sum is zero passes on no gradient.
void lp_pool_backward(DenseOut out, DenseIn grad, DenseIn source, double p, Ints size, Ints kernel,
                      Ints stride) {
    Windows windows(grad, source, size, kernel, stride);
    out.require_like(source);
    const Planes &from = windows.from, &to = windows.to;
    Power power(p), root(1 / p), slope(p - 1);
    with_float(source->dtype, [&](auto stored) {
        typedef decltype(stored) S;
        auto spread = [&](Wide<S>* totals, const S* plane, const S* given) {
            for (RowCursor at(to, 0); at.plane == 0; at.advance()) {
                windows.along(at.z, at.y, [&](const Window& window) {
                    Sum sum(window, plane, power);
                    double factor = double(*given++) * window.share;
                    if (sum.total == 0) return;
                    if (p != 1) {
                        bool plain = isfinite(sum.total);
                        factor *= plain ? root(sum.total) / sum.total : pow(sum.total, 1 / p - 1);
                    }
                    window.each([&](int64_t i) {
                        totals[i] += Wide<S>(factor * slope(double(plane[i]) * sum.scale));
                    });
                });
            }
        };
        parallel_allocating(from.count, 2 * windows.work, [&](int64_t plane, int64_t end) {
            for (; plane < end; plane++) {
                int64_t start = plane * from.area;
                accumulate(out.data<S>() + start, from.area, [&](Wide<S>* totals) {
                    spread(totals, source.data<S>() + start, grad.data<S>() + plane * to.area);
                });
            }
        });
    });
}
CYGRAD_KERNEL(lp_pool_backward).dtypes(FLOATS).cost(64).plan(overlapping);

}  // namespace
}  // namespace cygrad::cpu::planes
