// The positions of the k first elements of each row.
#pragma once

#include "gpu.h"

namespace cygrad::cuda {

struct TopPositions : Call {
    // Ranking takes the square of a row's length.
    static constexpr int64_t SHORT_ROW = 128, MOST_RANKED = 8192;

    using Call::Call;
    const Array *out = array(), *x = array();
    int64_t k = integer(), dim = integer();
    const bool largest = integer();

    bool fits() {
        if (!x || x->dtype > FLOAT64 || dim < -x->ndim || dim >= x->ndim) return false;
        if (dim < 0) dim += x->ndim;
        const int64_t length = x->shape[dim];
        return 1 <= k && k <= std::min(length, MOST_RANKED) && length <= INT32_MAX &&
               has_room(out, INT64, x->numel / length * k);
    }

    void run(Gpu& gpu) {
        const int64_t length = x->shape[dim], rows = x->numel / length;
        SelectArguments a{0, length, k, divider(count_of(x, int(dim) + 1, x->ndim))};
        a.index_bytes = int(ceil_divide(ceil_log2(length), 8)), a.largest = largest,
        a.source = gpu.dense(x);
        bool ranked = false;
        // Blocks share a long row, and the next round selects among what they found.
        while (a.length > std::max(k, SHORT_ROW)) {
            int64_t parts = std::min(
                a.length / std::max<int64_t>(16 * k, 16 * THREADS),
                ceil_divide(BUSY_THREADS / THREADS, rows)
            );
            a.share = divider(std::max<int64_t>(parts, 1));
            a.out = gpu.scratch(rows * a.share.size * k, sizeof(Ranked));
            gpu.launch(
                {"selection.h", "select_first", type_of(x->dtype), ranked}, &a, rows * a.share.size,
                THREADS
            );
            a.source = a.out, a.length = a.share.size * k, ranked = true;
        }
        a.share = divider(a.length), a.count = rows * a.length, a.out = out->data;
        gpu.spread({"selection.h", "place_by_rank", type_of(x->dtype), ranked}, &a, a.count);
    }
};

}  // namespace cygrad::cuda
