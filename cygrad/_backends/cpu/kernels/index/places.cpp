#include "kernels/index/places.h"

namespace cygrad::cpu {

Places::Places(const Array& table, int64_t dim, const Array& index, const Array& values,
               const Array* results)
    : index_(index),
      operands_{&table, &index, &values, results ? results : &values},
      walk_(operands_, Bundle::COUNT) {
    require(fit(table, dim, index, values) && (!results || fit(table, dim, index, *results)));
    axis_ = dim < 0 ? dim + index.ndim : dim;
    length_ = table.shape[axis_], count_ = index.shape[axis_];
    for (int i = 0; i < Bundle::COUNT; i++) {
        along_[i] = broadcast_stride(*operands_[i], int(axis_), index.ndim);
    }
    side_by_side_ = count_ < 4;
    for (int other = index.ndim - 1; other >= 0; other--) {
        if (other != axis_) walk_.add_dim(operands_, index, other);
        side_by_side_ |= other > axis_ && index.shape[other] > 1;
    }
    walk_.merge_dims();
    walk_.tile_cols = smaller(walk_.dims[0].size, side_by_side_ ? WIDEST : ceil_div(1024, count_));
    // An expanded index moves whole rows, which are cut only to give each thread a part.
    if (side_by_side_ && index.strides[index.ndim - 1] == 0 && axis_ != index.ndim - 1) {
        const int64_t width = walk_.dims[0].size, lines = index.numel / count_;
        int64_t share = rounded_up(ceil_div(lines, workers_for(work() / 4)), 16);
        walk_.tile_cols = smaller(width, smaller(share, LONGEST_RUN));
    }
}

bool Places::fit(const Array& table, int64_t dim, const Array& index, const Array& values) {
    int ndim = index.ndim;
    if (table.ndim != ndim || values.ndim != ndim || dim < -ndim || dim >= ndim) return false;
    if (index.dtype != INT64 || values.dtype != table.dtype || index.numel == 0) return false;
    if (dim < 0) dim += ndim;
    for (int i = 0; i < ndim; i++) {
        if (index.shape[i] > values.shape[i]) return false;
        if (i != dim && index.shape[i] > table.shape[i]) return false;
    }
    return index.shape[dim] < UINT32_MAX;  // Slots count turns in 32 bits.
}

void Places::check() const {
    const Array* operands[] = {&index_};
    Walk walk(operands, 1);
    int64_t distinct = 1;
    for (int dim = index_.ndim - 1; dim >= 0; dim--) {
        if (index_.strides[dim] == 0) continue;
        walk.add_dim(operands, index_, dim);
        distinct *= index_.shape[dim];
    }
    walk.merge_dims();
    walk.tile_by_rows(PIECE);
    auto for_indices = [&](int64_t begin, int64_t end, const auto& visit) CYGRAD_INLINE_LAMBDA {
        for (Cursor cursor(walk, begin); begin < end; begin++, cursor.advance()) {
            const Tile tile = cursor.tile(0);
            const int64_t cols = cursor.cols, step = tile.step / int64_t(sizeof(int64_t));
            for (int64_t row = 0; row < cursor.rows; row++) {
                auto line = reinterpret_cast<const int64_t*>(tile.data + row * tile.pitch);
                if (step == 1) {
                    for (int64_t i = 0; i < cols; i++) visit(line[i]);
                } else {
                    for (int64_t i = 0; i < cols; i++) visit(line[i * step]);
                }
            }
        }
    };
    std::atomic<bool> valid{true};
    parallel_for(walk.tile_count(), 2 * distinct, [&](int64_t begin, int64_t end) {
        int64_t last = length_ - 1, outside = 0;  // In its sign bit.
        for_indices(begin, end, [&](int64_t position) { outside |= position | (last - position); });
        if (outside < 0) valid = false;
    });
    if (valid) return;
    for_indices(0, walk.tile_count(), [&](long long position) {
        if (0 <= position && position < length_) return;
        fail(RUNTIME_FAILURE, "index %lld is out of bounds for dimension %lld with size %lld",
             position, static_cast<long long>(axis_), static_cast<long long>(length_));
    });
}

void Places::finish() const {
    if (!bad_) return;
    check();
    fail(RUNTIME_FAILURE, "the index was changed while it was in use");
}

}  // namespace cygrad::cpu
