// Our own kernel for large real products, on CPUs with AVX2 or AVX-512. It gains on BLAS by packing
// less, by never clearing the result, and by adding a bias on the way out.
#pragma once

#include "kernels/matmul/product.h"

namespace cygrad::cpu {

bool can_multiply_in_blocks();

// Set at import, and by tests.
inline bool multiplies_in_blocks = false;

// A patch of the result has this many rows, of this many bytes.
constexpr int64_t PATCH_ROWS = 6, PATCH_BYTES = 64;

// Returns false, with nothing written, if there is no memory to pack into. An element's value does
// not depend on its place in the result, so a product may be cut anywhere.
template <class T>
bool multiply_in_blocks(const Product<T>& product);

// Lays out a right factor for many products, in room for `k` rows of `n` rounded up to 16.
template <class T>
void pack_for_blocks(T* room, Matrix<T> right, int64_t k, int64_t n);

}  // namespace cygrad::cpu
