// Matrix products with a thread for each result: for integers, and for the smallest matrices.
#pragma once

#include "threads.h"

namespace cygrad::cuda {

template <class S, class T, class Result>
CYGRAD_INLINE void product(const ProductArguments& arguments) {
    int64_t at = position<1>(0), offsets[2];
    if (at >= arguments.extent.count) return;
    const Operand* operands = arguments.operands;
    find_offsets<2, 3>(offsets, at, arguments.extent, operands);
    T total = T(0);
#pragma unroll 8
    for (int64_t i = 0; i < arguments.depth; i++) {
        T left = convert<T>(element<S>(operands[0].data, offsets[0] + i * arguments.left_step));
        T right = convert<T>(element<S>(operands[1].data, offsets[1] + i * arguments.right_step));
        total = total + left * right;
    }
    if (arguments.bias) {
        const Divider& columns = arguments.extent.dims[0];
        int64_t column = at - quotient(at, columns) * columns.size;
        total = total + convert<T>(element<S>(arguments.bias, column * arguments.bias_step));
    }
    reinterpret_cast<Result*>(arguments.out)[at] = convert<Result>(total);
}

}  // namespace cygrad::cuda
