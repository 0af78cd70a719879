#include "kernels/pointwise/copy.h"

#include "kernels/basics.h"
#include "runtime/thread_pool.h"
#include "runtime/walk.h"

namespace cygrad::cpu {
namespace {

constexpr int64_t SMALL_COPY = 1024;
constexpr int64_t PLAIN_TILE_BYTES = 1 << 16;
constexpr int64_t TRANSPOSED_TILE_BYTES = 1 << 14;

bool repeats_one_element(const Array& array) {
    for (int dim = 0; dim < array.ndim; dim++) {
        if (array.strides[dim] != 0 && array.shape[dim] != 1) return false;
    }
    return true;
}

void flatten_any(void* to, int dtype, const Array& source, const Array& extent) {
    const Array* operands[] = {&source};
    Walk walk(operands, 1, extent);
    int64_t rows = walk.tile_rows = walk.dims[1].size, cols = walk.tile_cols = walk.dims[0].size;
    Tile target = dense_tile(to, dtype, cols);
    for_tiles(walk, 0, walk.tile_count(), [&](const Cursor& at) {
        transfer(target, at.tile(0), rows, cols);
        target.data += rows * target.pitch;
    });
}

void copy_in_tiles(const Array& out, const Array& source) {
    const Array* operands[] = {&out, &source};
    Walk walk(operands, 2, out);
    int64_t size = larger(itemsize(out.dtype), itemsize(source.dtype));
    bool transposed = walk.tile_for_cache(PLAIN_TILE_BYTES / size);
    if (transposed) walk.tile_for_cache(TRANSPOSED_TILE_BYTES / size);
    // Far-apart rows may share a cache set, so only one side at a time is allowed to have them.
    bool staged = transposed && walk.tile_cols < walk.dims[0].size && walk.tile_rows > 4;
    int64_t work = out.numel * ceil_div(size, 4) * (transposed ? 6 : 2);
    parallel_for(walk.tile_count(), work, [&](int64_t begin, int64_t end) {
        alignas(64) char buffer[TRANSPOSED_TILE_BYTES];
        for_tiles(walk, begin, end, [&](const Cursor& at) {
            Tile from = at.tile(1);
            if (staged) from = readable(from, from.dtype, buffer, at.rows, at.cols);
            transfer(at.tile(0), from, at.rows, at.cols);
        });
    });
}

}  // namespace

void flatten(void* to, int dtype, const Array& source, const Array& extent) {
    if (source.contiguous && source.numel == extent.numel) {
        return cast(to, dtype, source.data, source.dtype, extent.numel);
    }
    if (repeats_one_element(source)) {
        alignas(16) char converted[16];
        if (source.dtype == dtype) return splat(to, source.data, itemsize(dtype), extent.numel);
        cast(converted, dtype, source.data, source.dtype, 1);
        return splat(to, converted, itemsize(dtype), extent.numel);
    }
    if (extent.ndim > 2) return flatten_any(to, dtype, source, extent);
    int last = extent.ndim - 1;
    Tile from{source.data, broadcast_stride(source, last, extent.ndim),
              broadcast_stride(source, last - 1, extent.ndim), source.dtype};
    int64_t cols = extent.shape[last];
    transfer(dense_tile(to, dtype, cols), from, last ? extent.shape[0] : 1, cols);
}

void copy(const Array& out, const Array& source) noexcept {
    if (out.numel == 0) return;
    if (out.contiguous && out.numel <= SMALL_COPY) return flatten(out.data, out.dtype, source, out);
    copy_in_tiles(out, source);
}

}  // namespace cygrad::cpu
