// Matrix products without BLAS: those too small to repay its setting up, and those of integers.
#pragma once

#include "runtime/tile.h"

namespace cygrad::cpu {

// (m, k) times (k, n) into adjacent elements, all in int64, float32 or float64. The rows of
// `right` are adjacent elements; `left` has any layout.
void multiply_directly(void* out, const Tile& left, const Tile& right, int64_t m, int64_t k,
                       int64_t n);

}  // namespace cygrad::cpu
