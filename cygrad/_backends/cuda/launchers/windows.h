// Sliding windows over the last dims of arrays.
#pragma once

#include "gpu.h"

namespace cygrad::cuda {

constexpr Window UNIT_WINDOW = {{1, 1, 1}, {1, 1, 1}, {1, 1, 1}, {1, 1, 1}, {0, 0, 0}, {1, 1, 1}};

// False unless there are one to three dims, along which every coordinate fits an `int`.
inline bool find_window(
    Window& window, const Array* image, const Array* output, Ints kernel, Ints stride, Ints padding,
    Ints dilation
) {
    constexpr int64_t LIMIT = 1 << 29;
    const int rank = int(kernel.count);
    if (rank < 1 || rank > 3 || stride.count != rank || padding.count != rank ||
        dilation.count != rank || !image || !output || image->ndim < rank ||
        output->ndim != image->ndim) {
        return false;
    }
    window = UNIT_WINDOW;
    int64_t taps = 1;
    for (int i = 0, dim = 3 - rank; i < rank; i++, dim++) {
        const int64_t length = size_of(image, i - rank), count = size_of(output, i - rank);
        if (std::min({kernel[i], stride[i], dilation[i]}) < 1 || padding[i] < 0 ||
            std::max({length, count, kernel[i], stride[i], padding[i], dilation[i]}) > LIMIT ||
            std::max({count * stride[i], kernel[i] * dilation[i], taps *= kernel[i]}) > LIMIT) {
            return false;
        }
        window.lengths[dim] = length, window.counts[dim] = count, window.kernel[dim] = kernel[i];
        window.stride[dim] = stride[i], window.padding[dim] = padding[i],
        window.dilation[dim] = dilation[i];
    }
    return true;
}

inline int64_t area_of(const int (&sizes)[3]) { return int64_t(sizes[0]) * sizes[1] * sizes[2]; }

inline Volume dividers_of(const int (&sizes)[3]) {
    return {{divider(sizes[0]), divider(sizes[1]), divider(sizes[2])}};
}

}  // namespace cygrad::cuda
