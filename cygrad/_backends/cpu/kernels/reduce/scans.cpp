// Running results along one dim, and their gradients. Floats are carried in double.
#include <math.h>

#include "kernels/reduce/dims.h"

namespace cygrad::cpu::reducing {
namespace {

// Lines that lie side by side are walked together, this many at a time.
constexpr int64_t BUNDLE = 128;

// Calls `body(start, width, room)` for each bundle: the offset of the first line, and the number of
// lines. That is a constant for a lone line, whose running value then stays in a register. With
// `needs_room`, `room` has a double for each element of the bundle.
template <class Body>
void for_bundles(const Lines& lines, int64_t cost, bool needs_room, const Body& body) {
    const int64_t inner = lines.inner, slab = lines.length * inner, bundles = ceil_div(inner, BUNDLE);
    int64_t workers = workers_for(double(cost) * lines.outer * slab);
    int64_t room = needs_room ? lines.length * smaller(inner, BUNDLE) : 0;
    if (inner == 1) {
        return share<double>(lines.outer, workers, room, [&](int64_t task, double* memory) {
            body(task * slab, std::integral_constant<int64_t, 1>(), memory);
        });
    }
    share<double>(lines.outer * bundles, workers, room, [&](int64_t task, double* memory) {
        int64_t first = task % bundles * BUNDLE;
        body(task / bundles * slab + first, smaller(BUNDLE, inner - first), memory);
    });
}

template <class Combine>
void scan(DenseOut target, DenseIn values, int64_t dim, bool backwards, const Combine& combine) {
    target.require_like(values);
    const Lines lines(values, dim);
    const int64_t length = lines.length, step = backwards ? -lines.inner : lines.inner;
    with_ordered(values->dtype, [&](auto element) {
        typedef decltype(element) T;
        typedef std::conditional_t<std::is_integral_v<T>, T, double> Wide;
        for_bundles(lines, 8, false, [&](int64_t start, auto width, double*) {
            const T* __restrict source = values.data<T>();
            T* __restrict out = target.data<T>();
            Wide running[BUNDLE];
            int64_t at = start + (backwards ? (length - 1) * lines.inner : 0);
            for (int64_t j = 0; j < width; j++) running[j] = Wide(out[at + j] = source[at + j]);
            for (int64_t i = 1; i < length; i++) {
                at += step;
                for (int64_t j = 0; j < width; j++) {
                    running[j] = combine(running[j], Wide(source[at + j]));
                    out[at + j] = T(running[j]);
                }
            }
        });
    });
}

void running_sums(DenseOut out, DenseIn source, int64_t dim, bool backwards) {
    scan(out, source, dim, backwards, [](auto a, auto b) { return a + b; });
}
CYGRAD_KERNEL(running_sums).dtypes(INTEGERS | FLOATS);

void running_products(DenseOut out, DenseIn source, int64_t dim) {
    scan(out, source, dim, false, [](auto a, auto b) { return a * b; });
}
CYGRAD_KERNEL(running_products).dtypes(INTEGERS | FLOATS);

// Of equal values the last counts, and a NaN beats every number.
template <bool LARGEST>
void running_extremes(DenseOut extremes, DenseOut positions, DenseIn values, int64_t dim) {
    extremes.require_like(values);
    positions.require_count(INT64, values->numel);
    const Lines lines(values, dim);
    const int64_t length = lines.length, step = lines.inner;
    with_ordered(values->dtype, [&](auto element) {
        typedef decltype(element) T;
        for_bundles(lines, 8, false, [&](int64_t start, auto width, double*) {
            const T* __restrict source = values.data<T>() + start;
            T* __restrict out = extremes.data<T>() + start;
            int64_t* __restrict indices = positions.data<int64_t>() + start;
            Key<T> best[BUNDLE];
            int64_t places[BUNDLE];
            for (int64_t i = 0; i < length; i++) {
                for (int64_t j = 0; j < width; j++) {
                    Key<T> value(source[i * step + j]);
                    if (i == 0 || (LARGEST ? value >= best[j] : value <= best[j]) || value != value) {
                        best[j] = value;
                        places[j] = i;
                    }
                    out[i * step + j] = T(best[j]);
                    indices[i * step + j] = places[j];
                }
            }
        });
    });
}
CYGRAD_KERNEL_NAMED(cummax, running_extremes<true>).dtypes(ORDERED);
CYGRAD_KERNEL_NAMED(cummin, running_extremes<false>).dtypes(ORDERED);

// Neither this nor the next divides, so they are exact with zeros.
void cumprod_backward(DenseOut target, DenseIn grads, DenseIn values, DenseIn products,
                      int64_t dim) {
    for (Operand each : {Operand(target), Operand(grads), Operand(products)}) {
        each.require_like(values);
    }
    const Lines lines(values, dim);
    const int64_t step = lines.inner;
    with_float(values->dtype, [&](auto element) {
        typedef decltype(element) T;
        for_bundles(lines, 8, false, [&](int64_t start, auto width, double*) {
            const T* __restrict source = values.data<T>();
            const T* __restrict grad = grads.data<T>();
            const T* __restrict result = products.data<T>();
            T* __restrict out = target.data<T>();
            double later[BUNDLE];  // The gradient of the running product here.
            int64_t at = start + (lines.length - 1) * step;
            for (int64_t j = 0; j < width; j++) later[j] = double(grad[at + j]);
            for (; at > start; at -= step) {
                for (int64_t j = 0; j < width; j++) {
                    out[at + j] = T(double(result[at - step + j]) * later[j]);
                    later[j] = double(grad[at - step + j]) + double(source[at + j]) * later[j];
                }
            }
            for (int64_t j = 0; j < width; j++) out[start + j] = T(later[j]);
        });
    });
}
CYGRAD_KERNEL(cumprod_backward).plan(takes_floats_alike);

// For each element, the product of the others and of the line's weight.
void products_of_others(DenseOut target, DenseIn values, Maybe<DenseIn> weights, int64_t dim) {
    const Lines lines(values, dim);
    target.require_like(values);
    weights.require_count(values->dtype, lines.count());
    const int64_t length = lines.length, step = lines.inner;
    with_float(values->dtype, [&](auto element) {
        typedef decltype(element) T;
        for_bundles(lines, 8, true, [&](int64_t start, auto width, double* __restrict before) {
            const T* __restrict source = values.data<T>() + start;
            T* __restrict out = target.data<T>() + start;
            double running[BUNDLE];
            for (int64_t j = 0; j < width; j++) running[j] = 1;
            for (int64_t i = 0; i < length; i++) {
                for (int64_t j = 0; j < width; j++) {
                    before[i * width + j] = running[j];
                    running[j] *= double(source[i * step + j]);
                }
            }
            int64_t line = start / (length * step) * step + start % step;
            for (int64_t j = 0; j < width; j++) {
                running[j] = weights ? double(weights.data<T>()[line + j]) : 1;
            }
            for (int64_t i = length - 1; i >= 0; i--) {
                for (int64_t j = 0; j < width; j++) {
                    out[i * step + j] = T(before[i * width + j] * running[j]);
                    running[j] *= double(source[i * step + j]);
                }
            }
        });
    });
}
CYGRAD_KERNEL(products_of_others).plan(takes_floats_alike);

// A sum of exponentials, as `exp(peak) * (1 + excess)`.
struct LogSum {
    double peak, excess;

    void add(double term) {
        double ratio = term == peak ? 1 : exp(-fabs(term - peak));
        excess = term > peak ? (1 + excess) * ratio : excess + ratio;
        peak = term > peak ? term : peak;
    }
};

constexpr LogSum NO_TERMS{-INFINITY, -1};

void logcumsumexp(DenseOut target, DenseIn values, int64_t dim) {
    target.require_like(values);
    const Lines lines(values, dim);
    with_float(values->dtype, [&](auto element) {
        typedef decltype(element) T;
        for_bundles(lines, 64, false, [&](int64_t start, auto width, double*) {
            LogSum sums[BUNDLE];
            std::fill_n(sums, int64_t(width), NO_TERMS);
            for (int64_t i = 0, at = start; i < lines.length; i++, at += lines.inner) {
                for (int64_t j = 0; j < width; j++) {
                    sums[j].add(double(values.data<T>()[at + j]));
                    target.data<T>()[at + j] = T(sums[j].peak + log1p(sums[j].excess));
                }
            }
        });
    });
}
CYGRAD_KERNEL(logcumsumexp).dtypes(FLOATS).cost(64);

// The shares come from the running peaks, which unlike the results are not rounded.
void logcumsumexp_backward(DenseOut target, DenseIn grads, DenseIn values, In, int64_t dim) {
    target.require_like(values);
    grads.require_like(values);
    const Lines lines(values, dim);
    with_float(values->dtype, [&](auto element) {
        typedef decltype(element) T;
        const T *source = values.data<T>(), *grad = grads.data<T>();
        T* out = target.data<T>();  // It holds the peaks meanwhile.
        for_bundles(lines, 64, true, [&](int64_t at, auto width, double* weights) {
            LogSum sums[BUNDLE];
            std::fill_n(sums, int64_t(width), NO_TERMS);
            for (int64_t i = 0; i < lines.length; i++, at += lines.inner) {
                for (int64_t j = 0; j < width; j++) {
                    sums[j].add(double(source[at + j]));
                    out[at + j] = T(sums[j].peak);
                    weights[i * width + j] = double(grad[at + j]) / (1 + sums[j].excess);
                }
            }
            double later[BUNDLE];  // The weights from here on, in units of the peak.
            std::fill_n(later, int64_t(width), 0);
            for (int64_t i = lines.length - 1; i >= 0; i--) {
                at -= lines.inner;
                for (int64_t j = 0; j < width; j++) {
                    double peak = double(out[at + j]), term = double(source[at + j]);
                    if (peak != sums[j].peak) later[j] *= exp(peak - sums[j].peak);
                    sums[j].peak = peak;
                    later[j] += weights[i * width + j];
                    out[at + j] = T(term == -INFINITY ? 0 : later[j] * exp(term - peak));
                }
            }
        });
    });
}
CYGRAD_KERNEL(logcumsumexp_backward).plan(takes_floats_alike).cost(64);

}  // namespace
}  // namespace cygrad::cpu::reducing
