// Conversion of adjacent elements between any two dtypes.
#pragma once

#include <type_traits>

#include "half.h"
#include "runtime/simd.h"

namespace cygrad::cpu {

typedef void (*Cast)(void* to, const void* from, int64_t n);

struct CastTable {
    Cast entries[DTYPE_COUNT][DTYPE_COUNT][INSTRUCTION_SET_COUNT];
};

extern const CastTable CASTS;

inline void cast(void* to, int to_dtype, const void* from, int from_dtype, int64_t n) {
    CASTS.entries[to_dtype][from_dtype][active_set](to, from, n);
}

constexpr DType LANE_DTYPES[LANE_COUNT] = {INT64, FLOAT32, FLOAT64, COMPLEX128, COMPLEX64};

template <class Stored>
constexpr int NARROW_DTYPE = std::is_same_v<Stored, math::Half> ? FLOAT16 : BFLOAT16;

// The row of `Kernel::loops` for values of `dtype`, and the dtype that it computes in.
inline Lane loop_lane_of(int dtype) {
    return dtype == COMPLEX64 ? LANE_COMPLEX_FLOAT : lane_of(dtype);
}
inline int lane_dtype(int dtype) { return LANE_DTYPES[loop_lane_of(dtype)]; }

}  // namespace cygrad::cpu
