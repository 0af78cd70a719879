// The inner loops of direct convolution, for AVX2 and AVX-512.
#pragma once

#include <stdint.h>

namespace cygrad::cpu::convolution {

// Lines are worked in whole multiples of this.
constexpr int64_t LINE_UNIT_BYTES = 256;

// Term `k` is the `length` elements at `data + offsets[k]`.
template <class T>
struct ShiftedLines {
    const T* data;
    const int64_t* offsets;
    int64_t count, length;

    // Sets each of the `rows` lines of `out` to its bias, if any, plus the terms times its row of
    // `weights`.
    void combine(T* out, int64_t pitch, int64_t rows, const T* weights, const T* bias) const;

    // Adds the dot products of the terms with each of `rows` lines to that row of `totals`.
    void correlate(T* totals, const T* lines, int64_t pitch, int64_t rows) const;
};

}  // namespace cygrad::cpu::convolution
