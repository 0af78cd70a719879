// Pointwise work on one shape that a back end may do in a single pass over memory. The primitive
// `chain` takes the address of one.
#pragma once

#include "abi.h"

namespace cygrad {

// A stage makes a value for each element, which later stages name by the stage's index.
struct Stage {
    enum Kind : uint8_t {
        LOAD,  // Of `array`, which broadcasts.
        APPLY,  // `kernel` on the inputs, as `map` with `dtype` computes it, and not yet rounded.
        CONVERT,  // The input to `dtype`.
        STORE,  // The input, which has the dtype of `array`, into that.
        TOTAL,  // Sums the input in the lane of `dtype` into `array`, which broadcasts.
    };

    Kind kind;
    uint8_t dtype;
    int inputs[MAX_INPUTS];
    const Kernel* kernel;
    Array array;
    double divisor;  // Of a total. For the CPU it is 1, unless the array has one real element.

    int input_count() const { return kind == LOAD ? 0 : kind == APPLY ? kernel->input_count : 1; }
};

// No two arrays overlap, if one is written, unless they are the same. A value that is loaded is not
// used after a store to its array. The array of a total is contiguous, floating or complex. For the
// CPU it is at most an eighth as large as the shape.
struct Chain {
    Array extent;  // The shape, which is not empty. Its strides give the order to visit it in.
    const Stage* stages;
    int count;
};

constexpr int64_t LEAST_TERMS_OF_TOTAL = 8;

}  // namespace cygrad
