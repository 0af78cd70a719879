// The inner loops of blocked_matmul.cpp for AVX-512, where a panel is one vector wide.
#pragma once

#include "kernels/matmul/product.h"

namespace cygrad::cpu {

// A right factor in panels of 64 bytes of columns. The last may be narrower.
template <class T>
struct Panels {
    const T *first, *last;  // Only AVX2 needs the last, which is padded with zeros.
    int64_t pitch, stride;  // Between a panel's rows, and between panels.
};

// Computes a product of at most PATCH_ROWS rows. Each 64 bytes of columns fetch `quota` terms of
// the rows below.
template <class T>
void multiply_wide_strip(const Product<T>& product, const Panels<T>& panels, int64_t quota);

}  // namespace cygrad::cpu
