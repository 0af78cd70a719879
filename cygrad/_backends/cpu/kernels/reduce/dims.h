// Dims as Python gives them, and the element types that the kernels along them take.
#pragma once

#include "kernels/work.h"
#include "runtime/kernel.h"
#include "runtime/tile.h"

namespace cygrad::cpu::reducing {

// A 0-d array counts as having one dim.
inline int axis_of(const Array& array, int64_t dim) {
    int count = std::max(array.ndim, 1);
    if (dim < -count || dim >= count) {
        fail(INDEX_FAILURE,
             "Dimension out of range (expected to be in range of [%d, %d], but got %lld)", -count,
             count - 1, static_cast<long long>(dim));
    }
    return int(dim < 0 ? dim + count : dim);
}

// An array's shape as (outer, length, inner), about one dim.
struct Lines {
    int64_t outer = 1, length = 1, inner = 1;
    int axis;

    Lines(const Array& array, int64_t dim) : axis(axis_of(array, dim)) {
        for (int i = 0; i < array.ndim; i++) {
            (i < axis ? outer : i == axis ? length : inner) *= array.shape[i];
        }
    }

    int64_t count() const { return outer * inner; }
};

constexpr unsigned ORDERED = DTYPE_SET<BOOL> | INTEGERS | FLOATS;

// A plan for kernels whose operands all have one float dtype.
inline bool takes_floats_alike(const Launch& launch, Routine&) {
    int dtype = launch.operands[0]->dtype;
    for (int i = 1; i < launch.count; i++) {
        if (launch.operands[i] && launch.operands[i]->dtype != dtype) return false;
    }
    return FLOATS >> dtype & 1;
}

// The type that elements are compared in.
template <class T>
using Key = math::Wide<T>;

}  // namespace cygrad::cpu::reducing
