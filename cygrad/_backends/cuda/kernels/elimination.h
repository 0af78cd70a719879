// The narrow steps of LU factorisations and triangular solves. cuBLAS does the updates between
// them.
#pragma once

#include "indexing.h"
#include "layer_parts.h"

namespace cygrad::cuda {

template <class T>
struct Entries {
    T* data;
    int64_t row_step, column_step;

    CYGRAD_INLINE Entries(const Stack& stack, int64_t matrix)
        : data(&item<T>(stack.data, matrix * stack.matrix_step)), row_step(stack.row_step),
          column_step(stack.column_step) {}

    CYGRAD_INLINE T& operator()(int64_t row, int64_t column) const {
        return data[row * row_step + column * column_step];
    }
};

// As LAPACK measures a pivot.
template <class T>
CYGRAD_INLINE auto pivot_size(T value) {
    using math::platform::fabs;
    if constexpr (is_complex<T>) return fabs(value.re) + fabs(value.im);
    else return fabs(value);
}

// A block for each matrix eliminates within some columns, and swaps whole rows.
template <class T>
CYGRAD_INLINE void factor_panel(const PanelArguments& a) {
    constexpr int AT_ONCE = 8;
    typedef decltype(pivot_size(T(0))) Size;
    typedef FirstExtreme<Size, true> Largest;
    const Entries<T> matrix(a.matrices, blockIdx.x);
    const int64_t end = a.first + a.width, diagonal = math::minimum(a.rows, a.columns);
    int status = a.first && threadIdx.x == 0 ? a.statuses[blockIdx.x] : 0;
    for (int64_t step = a.first; step < end; step++) {
        int64_t other = step;
        if (a.pivot) {
            Candidate<Size> best = Largest::identity();
            for (int64_t row = step + threadIdx.x; row < a.rows; row += blockDim.x) {
                best = Largest::combine(best, {pivot_size(matrix(row, step)), row});
            }
            other = combine_team<Largest>(best, whole_block()).index;
            __syncthreads();
            for (int64_t at = threadIdx.x; other != step && at < a.columns; at += blockDim.x) {
                T held = matrix(step, at);
                matrix(step, at) = matrix(other, at);
                matrix(other, at) = held;
            }
            __syncthreads();
        }
        const T corner = matrix(step, step);
        if (threadIdx.x == 0) a.swaps[blockIdx.x * diagonal + step] = int(other + 1);
        if (!status && corner == T(0)) status = int(step + 1);
        for (int64_t row = step + 1 + threadIdx.x; row < a.rows; row += blockDim.x) {
            T factor = matrix(row, step), changed[AT_ONCE];
            if (factor != T(0) || corner != T(0)) factor = factor / corner;
            matrix(row, step) = factor;
            for (int64_t at = step + 1; at < end; at += AT_ONCE) {
#pragma unroll
                for (int i = 0; i < AT_ONCE; i++) {
                    if (at + i < end) {
                        changed[i] = matrix(row, at + i) - factor * matrix(step, at + i);
                    }
                }
#pragma unroll
                for (int i = 0; i < AT_ONCE; i++) {
                    if (at + i < end) matrix(row, at + i) = changed[i];
                }
            }
        }
        __syncthreads();
    }
    if (threadIdx.x == 0) a.statuses[blockIdx.x] = status;
}

// A thread for each right-hand side of a lower triangle. Negative steps make an upper one lower.
template <class T>
CYGRAD_INLINE void substitute(const SubstituteArguments& a) {
    int64_t index = position<1>(0);
    if (index >= a.count) return;
    const int64_t column = take_digit(index, a.columns);
    const Entries<T> matrix(a.matrices, index), solution(a.solutions, index);
    for (int row = 0; row < a.rows; row++) {
        T value = solution(row, column);
#pragma unroll 4
        for (int i = 0; i < row; i++) value = value - matrix(row, i) * solution(i, column);
        solution(row, column) = a.unit ? value : value / matrix(row, row);
    }
}

// A thread follows one row through the swaps.
CYGRAD_INLINE void follow_swaps(const OrderArguments& a) {
    int64_t matrix = position<1>(0);
    if (matrix >= a.count) return;
    int64_t row = take_digit(matrix, a.rows);
    for (int64_t i = 0; i < a.steps; i++) {
        int64_t step = a.inverse ? i : a.steps - 1 - i;
        int64_t other = int64_t(a.swaps[matrix * a.steps + step]) - 1;
        if (other >= 0 && other < a.rows.size) {
            row = row == step ? other : row == other ? step : row;
        } else {
            report_index(a.faults.claim, a.faults.first, other, a.rows.size, 0);
        }
    }
    a.out[position<1>(0)] = row;
}

}  // namespace cygrad::cuda
