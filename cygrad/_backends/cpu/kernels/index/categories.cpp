// Draws categories in proportion to their weights, as `multinomial` does.
#include "kernels/work.h"
#include "runtime/kernel.h"
#include "runtime/tile.h"

namespace cygrad::cpu {
namespace {

// Calls `body(row, weights, largest)` with a row of valid weights in doubles, which it may change.
template <class Body>
void for_rows(Operand weights, double work, const Body& body) {
    const int64_t count = weights.size(1), size = itemsize(weights->dtype);
    std::atomic<bool> invalid{false}, weightless{false};
    share<double>(weights.size(0), workers_for(work), count, [&](int64_t row, double* own) {
        Tile line{weights->data + row * weights->strides[0] * size, weights->strides[1] * size, 0,
                  weights->dtype};
        transfer(dense_tile(own, FLOAT64, count), line, 1, count);
        double largest = 0;
        bool valid = true;
        for (int64_t i = 0; i < count; i++) {
            valid &= (own[i] >= 0) & (own[i] <= std::numeric_limits<double>::max());
            largest = std::max(largest, own[i]);
        }
        if (!valid || largest == 0) return (valid ? weightless : invalid).store(true);
        body(row, own, largest);
    });
    if (invalid) {
        fail(RUNTIME_FAILURE, "probability tensor contains either `inf`, `nan` or element < 0");
    }
    if (weightless) {
        fail(RUNTIME_FAILURE, "invalid multinomial distribution (sum of probabilities <= 0)");
    }
}

// Each draw in [0, 1) picks the category in whose share of its row's total it falls.
void pick_categories(DenseOut out, In weights, DenseIn draws) {
    require(weights->ndim == 2);
    const int64_t rows = weights.size(0), count = weights.size(1), samples = draws.size(-1);
    draws.require_shape(FLOAT64, {rows, samples});
    out.require_shape(INT64, {rows, samples});
    double work = 8.0 * rows * (count + 8 * samples);
    for_rows(weights, work, [&](int64_t row, double* bounds, double largest) {
        double total = 0;  // In units of the largest, it cannot overflow.
        for (int64_t i = 0; i < count; i++) bounds[i] = total += bounds[i] / largest;
        for (int64_t i = row * samples; i < (row + 1) * samples; i++) {
            double point = draws.data<double>()[i] * total;
            out.data<int64_t>()[i] = std::upper_bound(bounds, bounds + count, point) - bounds;
        }
    });
}
CYGRAD_KERNEL(pick_categories).dtypes(FLOATS);

// The category whose clock rings first, after its wait over its rate.
void first_to_ring(DenseOut out, In rates, DenseIn waits) {
    require(rates->ndim == 2);
    const int64_t rows = rates.size(0), count = rates.size(1);
    waits.require_shape(FLOAT64, {rows, count});
    out.require_shape(INT64, {rows, 1});
    for_rows(rates, 8.0 * rates->numel, [&](int64_t row, double* haste, double largest) {
        const double* own = waits.data<double>() + row * count;
        for (int64_t i = 0; i < count; i++) haste[i] = haste[i] / largest / own[i];
        out.data<int64_t>()[row] = std::max_element(haste, haste + count) - haste;
    });
}
CYGRAD_KERNEL(first_to_ring).dtypes(FLOATS);

}  // namespace
}  // namespace cygrad::cpu
