// Counts and sums of weights in bins.
#include <math.h>

#include <vector>

#include "kernels/reduce/searching.h"

namespace cygrad::cpu::reducing {
namespace {

constexpr int64_t CHUNK = 512, PART_ELEMENTS = 1 << 15, MOST_PARTS = 32;

// Sums weights, or ones, by the bins that `locate(places, start, n)` gives a chunk of the values.
// The place `bins` is outside. The parts follow from the sizes alone, so sums are reproducible.
template <class Locate>
void add_up(const Array& out, int64_t count, const Array* weights, const Locate& locate) {
    const int64_t bins = out.numel, pitch = rounded_up(bins + 1, 16);
    const int64_t parts = std::clamp<int64_t>(count / larger(PART_ELEMENTS, 8 * bins), 1, MOST_PARTS);
    const int64_t each = ceil_div(count, parts);
    std::vector<double> sums(parts * pitch);
    parallel_for(parts, 16 * count, [&](int64_t begin, int64_t end) {
        int64_t places[CHUNK];
        double added[CHUNK];
        std::fill_n(added, smaller(count, CHUNK), 1);
        for (int64_t part = begin; part < end; part++) {
            int64_t stop = smaller(count, (part + 1) * each);
            for (int64_t start = part * each; start < stop; start += CHUNK) {
                int64_t n = smaller(CHUNK, stop - start);
                locate(places, start, n);
                if (weights) {
                    int dtype = weights->dtype;
                    cast(added, FLOAT64, weights->data + start * itemsize(dtype), dtype, n);
                }
                for (int64_t i = 0; i < n; i++) sums[part * pitch + places[i]] += added[i];
            }
        }
    });
    for (int64_t part = 1; part < parts; part++) {
        for (int64_t bin = 0; bin < bins; bin++) sums[bin] += sums[part * pitch + bin];
    }
    cast(out.data, out.dtype, sums.data(), FLOAT64, bins);
}

// The last bin is closed.
void histogram(DenseOut out, DenseIn values, DenseIn edges, Maybe<DenseIn> weights) {
    const int64_t bins = edges->numel - 1;
    require(edges->dtype == values->dtype && (!weights || weights->numel == values->numel));
    out.require_count(FLOAT64, bins);
    with_float(values->dtype, [&](auto element) {
        typedef decltype(element) T;
        const Key<T> last(edges.data<T>()[bins]);
        add_up(out, values->numel, weights.array, [&](int64_t* places, int64_t start, int64_t n) {
            for (int64_t i = 0; i < n; i++) {
                Key<T> value(values.data<T>()[start + i]);
                int64_t passed = insertion_point<true>(edges.data<T>(), bins + 1, value);
                places[i] = value == last ? bins - 1 : passed ? passed - 1 : bins;
            }
        });
    });
}
CYGRAD_KERNEL(histogram).dtypes(FLOATS).cost(32);

double extreme_of(Reduction kind, const Array& values) {
    int64_t one = 1, count = values.numel;
    double stored, found;
    Array out{reinterpret_cast<char*>(&stored), &one, &one, 1, 1, values.dtype, true, true};
    reduce(kind, out, {values.data, &count, &one, count, 1, values.dtype, true, true}, 1);
    cast(&found, FLOAT64, &stored, values.dtype, 1);
    return found;
}

// Places are computed in float for float32, and otherwise in double.
void histc(DenseOut out, DenseIn values, int64_t bins, double low, double high) {
    const int dtype = values->dtype;
    out.require_count(dtype, bins);
    if (low == high) low = extreme_of(MINIMUM, values), high = extreme_of(MAXIMUM, values);
    if (!(isfinite(low) && isfinite(high) && low <= high)) {
        fail(RUNTIME_FAILURE, "a histogram needs a finite range in order, but got [%g, %g]", low,
             high);
    }
    if (low == high) low -= 1, high += 1;
    with_real(dtype == FLOAT32 ? FLOAT32 : FLOAT64, [&](auto element) {
        typedef decltype(element) T;
        const T first = T(low), last = T(high), span = T(high - low), count = T(bins);
        add_up(out, values->numel, nullptr, [&](int64_t* places, int64_t start, int64_t n) {
            T chunk[CHUNK];
            cast(chunk, DTYPE_OF<T>, values->data + start * itemsize(dtype), dtype, n);
            for (int64_t i = 0; i < n; i++) {
                T place = (chunk[i] - first) * count / span;
                int64_t bin = smaller(int64_t(place > 0 ? std::min(place, count) : 0), bins - 1);
                places[i] = ((chunk[i] >= first) & (chunk[i] <= last)) ? bin : bins;
            }
        });
    });
}
CYGRAD_KERNEL(histc).dtypes(INTEGERS | FLOATS).cost(16);

}  // namespace
}  // namespace cygrad::cpu::reducing
