// Vectors divided by their lengths, for cosines and `normalize`. No square leaves the dtype's range.
#include <cmath>

#include "kernels/work.h"
#include "runtime/kernel.h"

namespace cygrad::cpu {
namespace {

// How `eps` keeps the divisor from zero. _ops/losses/directions.py explains the kinds.
struct Floor {
    double eps;
    bool soft, stops;

    Floor(double eps, std::string_view kind) : eps(eps), soft(kind == "soft"), stops(kind == "clamp") {}
};

template <class T>
struct Measure {
    const T* values;  // In the unit.
    T unit, length, divisor, slope;  // The last is that of the divisor in the length.
};

template <class T, int BYTES>
CYGRAD_INLINE Measure<T> measure(const T* x, int64_t n, const Floor& floor, T* spare) {
    constexpr double BOUND = sizeof(T) == 4 ? 0x1p60 : 0x1p500;
    double squares = sum_of<T, BYTES>(n, CYGRAD_TERM { return at(x) * at(x); });
    T unit = 1, eps = T(floor.eps);
    if (!(1 / BOUND < squares && squares < BOUND)) {
        T peak = eps;
        for (int64_t i = 0; i < n; i++) peak = std::max(peak, std::abs(x[i]));
        if (peak > 0 && std::isfinite(peak)) unit = std::ldexp(T(1), std::ilogb(peak));
        for (int64_t i = 0; i < n; i++) spare[i] = x[i] / unit;
        x = spare, eps /= unit;
        squares = sum_of<T, BYTES>(n, CYGRAD_TERM { return at(x) * at(x); });
    }
    T length = T(std::sqrt(squares));
    if (floor.soft) {
        T divisor = T(std::sqrt(squares + double(eps) * eps));
        return {x, unit, length, divisor, length / divisor};
    }
    return {x, unit, length, length < eps ? eps : length, T(!(floor.stops && length < eps))};
}

// Calls `body(out, x, grad, n, spare)` on each line along `dim`, with its elements adjacent.
template <class T, class Body>
void for_each_line(Operand out, Operand x, Operand grad, int64_t dim, const Body& body) {
    require(0 <= dim && dim < x->ndim);
    out.require_like(x);
    grad.require_like(x);
    int64_t n = x->shape[dim], inner = 1, workers = workers_for(8.0 * x->numel + 64.0 * x->numel / n);
    for (int after = int(dim) + 1; after < x->ndim; after++) inner *= x->shape[after];
    if (inner == 1) {
        return share<T>(x->numel / n, workers, n, [&](int64_t line, T* spare) {
            int64_t at = line * n;
            body(out.data<T>() + at, x.data<T>() + at, grad ? grad.data<T>() + at : nullptr, n, spare);
        });
    }
    const int64_t band = std::clamp<int64_t>((1 << 16) / n, 1, std::min<int64_t>(inner, 16));
    const int64_t bands = parts_of(inner, band), size = band * n;
    share<T>(x->numel / n / inner * bands, workers, 2 * size + n, [&](int64_t task, T* lines) {
        int64_t first = task % bands * band, count = std::min(band, inner - first);
        int64_t start = task / bands * n * inner + first;
        auto each = [&](const auto& move) {
            for (int64_t i = 0; i < n; i++) {
                for (int64_t k = 0; k < count; k++) move(k * n + i, start + i * inner + k);
            }
        };
        T* grads = lines + size;
        each([&](int64_t near, int64_t far) { lines[near] = x.data<T>()[far]; });
        if (grad) each([&](int64_t near, int64_t far) { grads[near] = grad.data<T>()[far]; });
        for (T* line = lines; line < lines + count * n; line += n) {
            body(line, line, line + size, n, grads + size);
        }
        each([&](int64_t near, int64_t far) { out.data<T>()[far] = lines[near]; });
    });
}

void directions(DenseOut out, DenseIn vectors, int64_t dim, double eps, std::string_view kind) {
    const Floor floor(eps, kind);
    with_real(vectors->dtype, [&](auto zero) {
        typedef decltype(zero) T;
        for_each_line<T>(out, vectors, {}, dim, [&](T* to, const T* x, const T*, int64_t n, T* spare) {
            vectorised(n * sizeof(T), [&](auto bytes) CYGRAD_INLINE_LAMBDA {
                const Measure<T> found = measure<T, bytes.value>(x, n, floor, spare);
                CYGRAD_INDEPENDENT
                for (int64_t i = 0; i < n; i++) to[i] = found.values[i] / found.divisor;
            });
        });
    });
}
CYGRAD_KERNEL(directions).dtypes(REALS);

void directions_backward(DenseOut out, DenseIn grad, DenseIn vectors, int64_t dim, double eps,
                         std::string_view kind) {
    const Floor floor(eps, kind);
    with_real(vectors->dtype, [&](auto zero) {
        typedef decltype(zero) T;
        for_each_line<T>(out, vectors, grad, dim, [&](T* to, const T* x, const T* g, int64_t n, T* spare) {
            vectorised(n * sizeof(T), [&](auto bytes) CYGRAD_INLINE_LAMBDA {
                const Measure<T> found = measure<T, bytes.value>(x, n, floor, spare);
                const T *values = found.values, length = found.length;
                T along = 0;
                if (length != 0 && found.slope != 0) {
                    along = found.slope * T(sum_of<T, bytes.value>(
                        n, CYGRAD_TERM { return at(g) * (at(values) / length); }));
                }
                CYGRAD_INDEPENDENT
                for (int64_t i = 0; i < n; i++) {
                    to[i] = (g[i] - values[i] / found.divisor * along) / found.divisor;
                }
                if (found.unit == 1) return;
                for (int64_t i = 0; i < n; i++) to[i] /= found.unit;
            });
        });
    });
}
CYGRAD_KERNEL(directions_backward).dtypes(REALS).cost(16);

}  // namespace
}  // namespace cygrad::cpu
