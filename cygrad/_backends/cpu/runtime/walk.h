// Visits several strided arrays of one shape together, a tile at a time.
#pragma once

#include "runtime/tile.h"

namespace cygrad::cpu {

// The stride of `array`, in bytes, along `dim` of a shape of `ndim` dims that it broadcasts to.
inline int64_t broadcast_stride(const Array& array, int dim, int ndim) {
    dim -= ndim - array.ndim;
    return dim < 0 || array.shape[dim] == 1 ? 0 : array.strides[dim] * itemsize(array.dtype);
}

// Dims are held innermost first: a tile's columns run along dim 0, and its rows along dim 1.
// The shape is never empty.
struct Walk {
    static constexpr int MAX_OPERANDS = MAX_INPUTS + 1;

    struct Dim {
        int64_t size;
        int64_t strides[MAX_OPERANDS];  // In bytes.
    };

    int operand_count;
    int ndim = 0;
    int64_t tile_rows = 1, tile_cols = 1;
    char* origins[MAX_OPERANDS];
    uint8_t dtypes[MAX_OPERANDS];
    Dim dims[MAX_DIMS];

    // With no dims yet: follow with `add_dim`, and then `merge_dims`.
    Walk(const Array* const* operands, int count);
    // Over the shape of `extent`, in row-major order.
    Walk(const Array* const* operands, int count, const Array& extent);

    // Adds `dim` of `extent` outside those added before.
    void add_dim(const Array* const* operands, const Array& extent, int dim);
    // Joins dims that every operand crosses in even steps, and leaves at least two.
    void merge_dims();
    // Reorders dims to follow the memory of the operands, of which the first count most.
    void sort_dims();
    void swap_dims(int a, int b);
    // Brings the longest of the dims from `position` outwards to `position`.
    void bring_longest(int position);

    // Makes tiles of up to `capacity` elements, of whole rows where those fit.
    void tile_by_rows(int64_t capacity);
    // The same, but free to reorder, and square if an operand is transposed, which it reports.
    bool tile_for_cache(int64_t capacity);

    int64_t tile_count() const {
        int64_t count = ceil_div(dims[0].size, tile_cols) * ceil_div(dims[1].size, tile_rows);
        for (int dim = 2; dim < ndim; dim++) count *= dims[dim].size;
        return count;
    }
};

// Steps through the tiles of a walk in order.
class Cursor {
public:
    int64_t rows, cols;  // Of the current tile.

    Cursor(const Walk& walk, int64_t first_tile);

    Tile tile(int operand) const {
        int64_t step = walk_.dims[0].strides[operand], pitch = walk_.dims[1].strides[operand];
        char* data = planes_[operand] + index_[1] * pitch + index_[0] * step;
        return {data, step, pitch, walk_.dtypes[operand]};
    }

    void advance() {
        if ((index_[0] += cols) == walk_.dims[0].size) {
            index_[0] = 0;
            if ((index_[1] += rows) == walk_.dims[1].size) next_plane();
        }
        measure();
    }

private:
    void measure() {
        cols = smaller(walk_.tile_cols, walk_.dims[0].size - index_[0]);
        rows = smaller(walk_.tile_rows, walk_.dims[1].size - index_[1]);
    }

    void next_plane();

    const Walk& walk_;
    char* planes_[Walk::MAX_OPERANDS];
    int64_t index_[MAX_DIMS];
};

// Calls `body(cursor)` at each tile in [begin, end).
template <class Body>
CYGRAD_INLINE void for_tiles(const Walk& walk, int64_t begin, int64_t end, const Body& body) {
    for (Cursor cursor(walk, begin); begin < end; begin++, cursor.advance()) body(cursor);
}

}  // namespace cygrad::cpu
