// One real matrix product, on the caller's thread.
#pragma once

#include <stdint.h>

namespace cygrad::cpu {

// Strides count elements.
template <class T>
struct Matrix {
    const T* data;
    int64_t pitch, step = 1;

    Matrix transposed() const { return {data, step, pitch}; }
    Matrix from(int64_t row, int64_t column) const {
        return {data ? data + row * pitch + column * step : data, pitch, step};
    }
};

// out = left @ right + addend, for (m, k) times (k, n) with no size zero. One stride of each factor
// is 1. The addend's step is 0 or 1; it may be `out` itself, or have no data.
template <class T>
struct Product {
    T* out;
    int64_t pitch;
    Matrix<T> left, right;
    int64_t m, k, n;
    Matrix<T> addend = {nullptr, 0};
    // The right factor from `pack_for_blocks`, if any. Parts then begin at multiples of 16 columns.
    const T* packed = nullptr;

    Product part(int64_t row, int64_t rows, int64_t column, int64_t columns) const {
        return {out + row * pitch + column, pitch, left.from(row, 0), right.from(0, column),
                rows, k, columns, addend.from(row, column), packed ? packed + column * k : packed};
    }
};

// Whether a result of this size goes to our own kernel, and not to BLAS.
bool suits_blocks(int64_t m, int64_t n);

// Whether products may run on several of our threads. If not, BLAS would start its own.
bool can_share_products();

// It does not throw. The parts of one product should agree on `in_blocks`, to round alike.
template <class T>
void multiply_serially(const Product<T>& product, bool in_blocks);

// out = terms + addend, where the first has step 1. `out` may be either of them.
template <class T>
void add_into(T* out, int64_t pitch, Matrix<T> terms, Matrix<T> addend, int64_t m, int64_t n);

}  // namespace cygrad::cpu
