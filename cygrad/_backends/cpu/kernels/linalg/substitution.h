// A triangular system in float32 or float64, for where our own products beat those of BLAS.
#pragma once

#include "kernels/matmul/product.h"

namespace cygrad::cpu::linalg {

bool suits_substitution(int64_t columns);

// `values` are the right-hand sides, and then the solutions. It runs on the caller's thread.
template <class T>
void substitute_by_halves(Matrix<T> matrix, T* values, int64_t pitch, int64_t rows,
                          int64_t columns, bool upper, bool unit);

}  // namespace cygrad::cpu::linalg
