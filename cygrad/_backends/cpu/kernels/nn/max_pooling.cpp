// The maxima of sliding, adaptive and fractional windows. Indices count through a plane.
#include <math.h>

#include "kernels/nn/planes.h"
#include "kernels/work.h"

namespace cygrad::cpu::planes {
namespace {

constexpr unsigned ORDERED = FLOATS | INTEGERS;

// The first largest value stays, but a NaN replaces anything.
template <class T, class Index>
CYGRAD_INLINE void consider(T value, Index place, T& best, Index& index) {
    bool better = (value > best) | (value != value);
    best = better ? value : best;
    index = better ? place : index;
}

// The commonest pool: a row of 2 by 2 windows that tile a plane.
template <bool INDEXED, class S>
CYGRAD_INLINE void halve(S* values, int64_t* indices, const S* plane, int32_t start, int32_t width,
                         int32_t count) {
    typedef Wide<S> T;
    const S *upper = plane + start, *lower = upper + width;
    CYGRAD_INDEPENDENT
    for (int32_t x = 0; x < count; x++) {
        T best = T(upper[2 * int64_t(x)]);
        int32_t offset = 0;
        consider(T(upper[2 * int64_t(x) + 1]), 1, best, offset);
        consider(T(lower[2 * int64_t(x)]), width, best, offset);
        consider(T(lower[2 * int64_t(x) + 1]), width + 1, best, offset);
        values[x] = S(best);
        if (INDEXED) indices[x] = start + 2 * x + offset;
    }
}

struct Pool {
    Operand values, indices, source;
    Planes from, to;

    Pool(Operand values, Operand indices, Operand source, Ints size)
        : values(values), indices(indices), source(source), from(source, size.count),
          to(planes_like(values, source, size.count)) {
        to.require_dims(size);
        indices.require_shape(INT64, values->ndim, values->shape);
    }

    int64_t rows() const { return to.count * to.dims[0] * to.dims[1]; }

    template <class S>
    void halves() const {
        parallel_for(rows(), 4 * source->numel, [&](int64_t begin, int64_t end) {
            vectorised([&](auto) CYGRAD_INLINE_LAMBDA {
                int64_t width = from.dims[2], count = to.dims[2], *index = indices.data<int64_t>();
                RowCursor at(to, begin);
                for (int64_t row = begin; row < end; row++, at.advance()) {
                    const S* plane = source.data<S>() + at.plane * from.area;
                    S* value = values.data<S>() + row * count;
                    int64_t start = 2 * at.y * width;
                    if (index) halve<true>(value, index + row * count, plane, start, width, count);
                    else halve<false>(value, index, plane, start, width, count);
                }
            });
        });
    }

    // `span(plane, dim, window)` lies inside the plane and is not empty. It has about `taps`.
    template <class Spans>
    void maxima(const Spans& span, const int64_t* gaps, double taps) const {
        int64_t work = int64_t(std::min(4 * taps * values->numel, 0x1p60));
        with_ordered(source->dtype, [&](auto stored) {
            parallel_for(rows(), work, [&](int64_t begin, int64_t end) {
                scan<decltype(stored)>(span, gaps[0], gaps[1], gaps[2], begin, end);
            });
        });
    }

    template <class S, class Spans>
    void scan(Spans span, int64_t z_gap, int64_t y_gap, int64_t x_gap, int64_t begin,
              int64_t end) const {
        const int64_t height = from.dims[1], width = from.dims[2], count = to.dims[2];
        S* value = values.data<S>() + begin * count;
        int64_t* index = indices ? indices.data<int64_t>() + begin * count : nullptr;
        for (RowCursor at(to, begin); begin < end; begin++, at.advance()) {
            const S* plane = source.data<S>() + at.plane * from.area;
            Span deep = span(at.plane, 0, at.z), down = span(at.plane, 1, at.y);
            for (int64_t window = 0; window < count; window++) {
                Span across = span(at.plane, 2, window);
                int64_t place = (deep.first * height + down.first) * width + across.first;
                auto best = Wide<S>(plane[place]);
                for (int64_t z = deep.first; z < deep.end; z += z_gap) {
                    for (int64_t y = down.first; y < down.end; y += y_gap) {
                        int64_t row = (z * height + y) * width;
                        for (int64_t x = across.first; x < across.end; x += x_gap) {
                            // Arithmetic, since a branch here cannot be predicted.
                            auto next = Wide<S>(plane[row + x]);
                            bool better = (next > best) | (next != next);
                            place += (row + x - place) & -int64_t(better);
                            best = next > best ? next : best;
                            if (__builtin_expect(next != next, 0)) best = next;
                        }
                    }
                }
                *value++ = S(best);
                if (index) *index++ = place;
            }
        }
    }
};

constexpr int64_t ADJACENT[] = {1, 1, 1};

void max_pool(DenseOut values, Maybe<DenseOut> indices, DenseIn source, Ints size, Ints kernel,
              Ints stride, Ints padding, Ints dilation) {
    Pool pool(values, indices, source, size);
    int64_t rank = size.count, reach[3];
    PerDim widths(kernel, rank, 1), steps(stride, rank, 1), pads(padding, rank, 0);
    PerDim gaps(dilation, rank, 1);
    const Planes &from = pool.from, &to = pool.to;
    bool halves = from.dims[0] == 1 && to.dims[0] == 1 && from.area < INT32_MAX;
    double taps = 1;
    for (int dim = 0; dim < 3; dim++) {
        require(double(widths[dim]) * gaps[dim] + pads[dim] < 0x1p62);
        require(double(to.dims[dim] - 1) * steps[dim] < 0x1p62);
        reach[dim] = (widths[dim] - 1) * gaps[dim] + 1;
        taps *= std::min(widths[dim], from.dims[dim]);
        halves &= dim == 0 || (widths[dim] == 2 && steps[dim] == 2 && pads[dim] == 0 &&
                               gaps[dim] == 1 && 2 * to.dims[dim] <= from.dims[dim]);
    }
    auto span = [=](int64_t, int dim, int64_t window) {
        int64_t first = window * steps[dim] - pads[dim];
        int64_t end = std::min(first + reach[dim], from.dims[dim]);
        return Span{first < 0 ? first + rounded_up(-first, gaps[dim]) : first, end};
    };
    for (int dim = 0; dim < 3; dim++) {  // Only the last window and those in the padding can miss.
        auto holds = [&](int64_t i) { return span(0, dim, i).first < span(0, dim, i).end; };
        require(holds(to.dims[dim] - 1));
        for (int64_t i = 0; i < to.dims[dim] && i * steps[dim] < pads[dim]; i++) require(holds(i));
    }
    if (halves && kind_of(source->dtype) == KIND_FLOAT) {
        return with_float(source->dtype, [&](auto stored) { pool.halves<decltype(stored)>(); });
    }
    pool.maxima(span, gaps.values, taps);
}
CYGRAD_KERNEL(max_pool).dtypes(ORDERED).plan(overlapping);

void max_pool_values(DenseOut values, DenseIn source, Ints size, Ints kernel, Ints stride,
                     Ints padding, Ints dilation) {
    max_pool(values, {}, source, size, kernel, stride, padding, dilation);
}
CYGRAD_KERNEL(max_pool_values).dtypes(ORDERED).plan(overlapping);

void adaptive_max_pool(DenseOut values, DenseOut indices, DenseIn source, Ints size) {
    Pool pool(values, indices, source, size);
    for (int dim = 0; dim < 3; dim++) require_adaptive(pool.to.dims[dim], pool.from.dims[dim]);
    auto span = [&](int64_t, int dim, int64_t window) {
        return adaptive_span(window, pool.to.dims[dim], pool.from.dims[dim]);
    };
    pool.maxima(span, ADJACENT, 4 + double(pool.from.area) / pool.to.area);
}
CYGRAD_KERNEL(adaptive_max_pool).dtypes(ORDERED).cost(16);

// Each plane has an offset for each dim, which shifts where the steps between windows are rounded.
void fractional_max_pool(DenseOut values, DenseOut indices, DenseIn source, DenseIn offsets,
                         Ints size, Ints kernel) {
    Pool pool(values, indices, source, size);
    int64_t rank = size.count;
    PerDim widths(kernel, rank, 1);
    offsets.require_count(FLOAT64, pool.from.count * rank);
    const double* shifts = offsets.data<double>();
    if (!std::all_of(shifts, shifts + offsets->numel, [](double x) { return fabs(x) < 0x1p20; })) {
        fail(VALUE_FAILURE, "fractional_max_pool: the random samples must lie between 0 and 1");
    }
    for (int dim = 0; dim < 3; dim++) require(widths[dim] <= pool.from.dims[dim]);
    auto span = [&](int64_t plane, int dim, int64_t window) {
        int64_t room = pool.from.dims[dim] - widths[dim], last = pool.to.dims[dim] - 1;
        if (window == last) return Span{room, room + widths[dim]};
        double shift = shifts[(plane + 1) * rank + dim - 3];
        // Dividing last keeps the starts that are whole numbers exact.
        int64_t first = int64_t((window + shift) * room / last) - int64_t(shift * room / last);
        first = std::clamp<int64_t>(first, 0, room);
        return Span{first, first + widths[dim]};
    };
    pool.maxima(span, ADJACENT, 4 + double(volume(widths.values)));
}
CYGRAD_KERNEL(fractional_max_pool).dtypes(ORDERED).cost(16).plan(overlapping);

// A narrow float needs no wider totals while no place is chosen twice. Says whether that held.
template <class S>
bool place_once(S* plane, uint64_t area, const S* grad, const int64_t* places, int64_t count) {
    memset(plane, 0, area * sizeof(S));
    for (int64_t i = 0; i < count; i++) {
        uint64_t place = places[i];
        if (place >= area || plane[place].bits) return false;
        plane[place] = grad[i];
    }
    return true;
}

void max_pool_backward(DenseOut out, DenseIn grad, DenseIn indices, Ints lengths, Ints, bool) {
    Planes from(grad, lengths.count), to = planes_like(out, grad, lengths.count);
    indices.require_shape(INT64, grad->ndim, grad->shape);
    std::atomic<bool> valid{true};
    with_float(grad->dtype, [&](auto stored) {
        typedef decltype(stored) S;
        double work = 2.0 * out->numel + 8.0 * grad->numel;
        parallel_allocating(to.count, work, [&](int64_t begin, int64_t end) {
            for (int64_t count = from.area, area = to.area; begin < end; begin++) {
                S* plane = out.data<S>() + begin * area;
                const S* values = grad.data<S>() + begin * count;
                const int64_t* places = indices.data<int64_t>() + begin * count;
                if constexpr (IS_NARROW<S>) {
                    if (place_once(plane, area, values, places, count)) continue;
                }
                accumulate(plane, area, [&](Wide<S>* totals) {
                    for (int64_t i = 0; i < count; i++) {
                        uint64_t place = places[i];
                        if (place >= uint64_t(area)) return valid.store(false);
                        totals[place] += Wide<S>(values[i]);
                    }
                });
            }
        });
    });
    if (!valid) fail(INDEX_FAILURE, "max_pool: an index lies outside its plane");
}
CYGRAD_KERNEL(max_pool_backward).dtypes(FLOATS).cost(4);

}  // namespace
}  // namespace cygrad::cpu::planes
