// The vectorised inner loops of reductions.
#pragma once

#include "runtime/tile.h"

namespace cygrad::cpu {

// Room for one running total of any dtype. All zeros is a zero.
struct Total {
    double parts[2];
};

// Folds a tile, whose rows are adjacent elements `pitch` bytes apart, into adjacent totals.
typedef void (*FoldLoop)(void* totals, const void* data, int64_t pitch, int64_t rows, int64_t cols);

// Floats are summed as floats over a few dozen terms at most, and from there as doubles.
struct Fold {
    int dtype;        // Of the elements.
    int total_dtype;  // int64, float64 or complex128.
    const void* identity;
    FoldLoop rows;     // One total for each row.
    FoldLoop columns;  // One total for each column.

    void start(void* totals, int64_t n) const { splat(totals, identity, itemsize(total_dtype), n); }
};

struct FoldTable {
    Fold entries[MINIMUM + 1][LANE_COUNT][INSTRUCTION_SET_COUNT];
};

extern const FoldTable FOLDS;

// The fold that computes in the lane of `dtype`, or wider.
inline const Fold& fold_of(Reduction kind, int dtype) {
    return FOLDS.entries[kind][lane_of(dtype)][active_set];
}

}  // namespace cygrad::cpu
