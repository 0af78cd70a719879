// What the two sets of convolution kernels share.
#pragma once

#include "kernels/nn/stored.h"

namespace cygrad::cpu::convolution {

using stored::Elements;

// Sliding windows over three dims, of which the first two may have length 1.
struct Windows {
    int64_t size[3], count[3], kernel[3], stride[3], padding[3], dilation[3];
};

// None of the sizes is zero.
struct Convolution {
    Windows windows;
    int64_t samples, groups, inputs, outputs;  // The last two count the channels of one group.
};

bool suits_depthwise(const Convolution& shape);

// A bias may be null.
template <class T>
struct Depthwise {
    static void forward(const Convolution& shape, Elements<T> output, Elements<T> image,
                        const T* weight, const T* bias);
    static void to_input(const Convolution& shape, Elements<T> image, Elements<T> output,
                         const T* weight, const T* bias);
    static void to_weight(const Convolution& shape, T* weight, Elements<T> output,
                          Elements<T> image);
};

}  // namespace cygrad::cpu::convolution
