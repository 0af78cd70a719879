// Temporary memory for kernels. They run without the GIL, and so cannot use the allocator.
#pragma once

#include <stdlib.h>

#include <new>

#include "abi.h"

namespace cygrad::cpu {

class Scratch {
public:
    Scratch() = default;
    Scratch(const Scratch&) = delete;
    Scratch& operator=(const Scratch&) = delete;
    ~Scratch() { free(data_); }

    // Room for `count` elements, in place of any earlier room. Throws std::bad_alloc.
    char* reserve(int64_t count, int dtype) {
        free(data_);
        size_t nbytes;
        bool too_large = __builtin_mul_overflow(count ? count : 1, itemsize(dtype), &nbytes);
        data_ = too_large ? nullptr : static_cast<char*>(malloc(nbytes));
        if (!data_) throw std::bad_alloc();
        return data_;
    }

    // An uninitialised contiguous array with the shape of `model`.
    Array like(const Array& model, int dtype) {
        int64_t stride = 1;
        for (int dim = model.ndim - 1; dim >= 0; dim--) {
            strides_[dim] = stride;
            stride *= model.shape[dim];
        }
        char* data = reserve(model.numel, dtype);
        return {data, model.shape, strides_, model.numel, model.ndim, uint8_t(dtype), true, true};
    }

private:
    char* data_ = nullptr;
    int64_t strides_[MAX_DIMS];
};

}  // namespace cygrad::cpu
