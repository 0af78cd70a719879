#include "runtime/walk.h"

namespace cygrad::cpu {
namespace {

// A tile with fewer elements than this costs more to find than to compute.
constexpr int64_t SMALL_TILE = 64;
constexpr int64_t TRANSPOSED_ROWS = 16;

}  // namespace

Walk::Walk(const Array* const* operands, int count) : operand_count(count) {
    for (int i = 0; i < count; i++) {
        origins[i] = operands[i]->data;
        dtypes[i] = operands[i]->dtype;
    }
}

Walk::Walk(const Array* const* operands, int count, const Array& extent) : Walk(operands, count) {
    for (int dim = extent.ndim - 1; dim >= 0; dim--) add_dim(operands, extent, dim);
    merge_dims();
}

void Walk::add_dim(const Array* const* operands, const Array& extent, int dim) {
    if (extent.shape[dim] == 1) return;
    Dim& added = dims[ndim++];
    added.size = extent.shape[dim];
    for (int i = 0; i < operand_count; i++) {
        added.strides[i] = broadcast_stride(*operands[i], dim, extent.ndim);
    }
}

void Walk::merge_dims() {
    int kept = ndim > 0;
    for (int dim = 1; dim < ndim; dim++) {
        Dim& inner = dims[kept - 1];
        bool even = true;
        for (int i = 0; i < operand_count; i++) {
            even &= dims[dim].strides[i] == inner.strides[i] * inner.size;
        }
        if (even) {
            inner.size *= dims[dim].size;
        } else if (kept++ != dim) {
            dims[kept - 1] = dims[dim];
        }
    }
    for (ndim = kept; ndim < 2; ndim++) dims[ndim] = {1, {}};
}

void Walk::swap_dims(int a, int b) {
    if (a == b) return;
    Dim held = dims[a];
    dims[a] = dims[b];
    dims[b] = held;
}

void Walk::sort_dims() {
    auto belongs_inside = [&](const Dim& outer, const Dim& inner) {
        for (int i = 0; i < operand_count; i++) {
            int64_t a = magnitude(outer.strides[i]), b = magnitude(inner.strides[i]);
            if (a && b && a != b) return a < b;
        }
        return false;
    };
    bool moved = false;
    for (int dim = 1; dim < ndim; dim++) {
        for (int at = dim; at > 0 && belongs_inside(dims[at], dims[at - 1]); at--) {
            swap_dims(at, at - 1);
            moved = true;
        }
    }
    if (moved) merge_dims();
}

void Walk::bring_longest(int position) {
    int longest = position;
    for (int dim = position + 1; dim < ndim; dim++) {
        if (dims[dim].size > dims[longest].size) longest = dim;
    }
    swap_dims(position, longest);
}

void Walk::tile_by_rows(int64_t capacity) {
    tile_cols = smaller(dims[0].size, capacity);
    bool all_fit = tile_cols * dims[1].size <= capacity;
    tile_rows = all_fit ? dims[1].size : capacity / tile_cols;
}

bool Walk::tile_for_cache(int64_t capacity) {
    sort_dims();
    bool transposed = false;
    for (int i = 0; i < operand_count && !transposed; i++) {
        int nearest = 0;
        for (int dim = 1; dim < ndim; dim++) {
            int64_t stride = magnitude(dims[dim].strides[i]);
            if (stride && stride < magnitude(dims[nearest].strides[i])) nearest = dim;
        }
        transposed = nearest != 0;
        if (transposed) swap_dims(1, nearest);
    }
    if (dims[0].size * dims[1].size < SMALL_TILE) bring_longest(1);
    tile_by_rows(capacity);
    if (transposed && tile_rows < smaller(dims[1].size, TRANSPOSED_ROWS)) {
        tile_rows = smaller(dims[1].size, TRANSPOSED_ROWS);
        tile_cols = capacity / tile_rows;
    }
    return transposed;
}

Cursor::Cursor(const Walk& walk, int64_t first_tile) : walk_(walk) {
    for (int i = 0; i < walk.operand_count; i++) planes_[i] = walk.origins[i];
    index_[0] = index_[1] = 0;
    for (int dim = 2; dim < walk.ndim; dim++) index_[dim] = 0;
    for (int dim = 0; first_tile && dim < walk.ndim; dim++) {
        int64_t span = dim == 0 ? walk.tile_cols : dim == 1 ? walk.tile_rows : 1;
        int64_t count = ceil_div(walk.dims[dim].size, span);
        index_[dim] = first_tile % count * span;
        first_tile /= count;
        for (int i = 0; dim > 1 && i < walk.operand_count; i++) {
            planes_[i] += index_[dim] * walk.dims[dim].strides[i];
        }
    }
    measure();
}

void Cursor::next_plane() {
    index_[1] = 0;
    for (int dim = 2; dim < walk_.ndim; dim++) {
        const Walk::Dim& along = walk_.dims[dim];
        bool wraps = index_[dim] + 1 == along.size;
        int64_t steps = wraps ? -index_[dim] : 1;
        index_[dim] += steps;
        for (int i = 0; i < walk_.operand_count; i++) planes_[i] += steps * along.strides[i];
        if (!wraps) return;
    }
}

}  // namespace cygrad::cpu
