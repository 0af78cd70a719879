// Draws categories in proportion to their weights, as `multinomial` does with replacement.
#include "kernels/work.h"
#include "runtime/kernel.h"
#include "runtime/tile.h"

namespace cygrad::cpu {
namespace {

// Each draw in [0, 1) picks the category in whose share of its row's total it falls.
void pick_categories(DenseOut out, In weights, DenseIn draws) {
    require(weights->ndim == 2 && FLOATS >> weights->dtype & 1);
    const int64_t rows = weights.size(0), count = weights.size(1), samples = draws.size(-1);
    draws.require_shape(FLOAT64, {rows, samples});
    out.require_shape(INT64, {rows, samples});
    const int64_t size = itemsize(weights->dtype);
    std::atomic<bool> invalid{false}, weightless{false};
    double work = 8.0 * rows * (count + 8 * samples);
    share<double>(rows, workers_for(work), count, [&](int64_t row, double* bounds) {
        Tile line{weights->data + row * weights->strides[0] * size, weights->strides[1] * size, 0,
                  weights->dtype};
        transfer(dense_tile(bounds, FLOAT64, count), line, 1, count);
        double largest = 0, total = 0;
        bool valid = true;
        for (int64_t i = 0; i < count; i++) {
            valid &= (bounds[i] >= 0) & (bounds[i] <= std::numeric_limits<double>::max());
            largest = std::max(largest, bounds[i]);
        }
        if (!valid || largest == 0) return (valid ? weightless : invalid).store(true);
        // In units of the largest, the total cannot overflow.
        for (int64_t i = 0; i < count; i++) bounds[i] = total += bounds[i] / largest;
        for (int64_t i = row * samples; i < (row + 1) * samples; i++) {
            double point = draws.data<double>()[i] * total;
            out.data<int64_t>()[i] = std::upper_bound(bounds, bounds + count, point) - bounds;
        }
    });
    if (invalid) {
        fail(RUNTIME_FAILURE, "probability tensor contains either `inf`, `nan` or element < 0");
    }
    if (weightless) {
        fail(RUNTIME_FAILURE, "invalid multinomial distribution (sum of probabilities <= 0)");
    }
}
CYGRAD_KERNEL(pick_categories).dtypes(FLOATS);

}  // namespace
}  // namespace cygrad::cpu
