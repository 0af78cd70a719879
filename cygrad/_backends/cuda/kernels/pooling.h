// Max pooling, with a thread for each result. Its gradient gathers, so it needs no atomics.
#pragma once

#include "windows.h"

namespace cygrad::cuda {

// The first largest value stays, but a NaN replaces anything.
template <class S, class T>
CYGRAD_INLINE void max_pool(const PoolArguments& a) {
    const int64_t at = position<1>(0);
    if (at >= a.count) return;
    const Window& window = a.window;
    int64_t plane = at;
    const Place place = take_place(plane, a.volume);
    const S* source = &item<S>(a.source, plane * volume_of(window.lengths));
    Place first, end;
#pragma unroll
    for (int dim = 0; dim < 3; dim++) {
        int length = window.lengths[dim], count = window.counts[dim], gap = window.dilation[dim];
        int &low = first.at[dim], &high = end.at[dim];
        if (a.adaptive) {
            low = int(int64_t(place.at[dim]) * length / count);
            high = int((int64_t(place.at[dim] + 1) * length + count - 1) / count);
            continue;
        }
        low = place.at[dim] * window.stride[dim] - window.padding[dim];
        high = math::minimum(low + (window.kernel[dim] - 1) * gap + 1, length);
        if (low < 0) low += (gap - 1 - low) / gap * gap;
    }
    T best = Extreme<T, true>::identity();
    int64_t index = flat(first, window.lengths);
    for (int z = first.at[0]; z < end.at[0]; z += window.dilation[0]) {
        for (int y = first.at[1]; y < end.at[1]; y += window.dilation[1]) {
            for (int x = first.at[2]; x < end.at[2]; x += window.dilation[2]) {
                int64_t here = flat(Place{{z, y, x}}, window.lengths);
                T value = convert<T>(source[here]);
                if (value > best || value != value) best = value, index = here;
            }
        }
    }
    item<S>(a.out, at) = convert<S>(best);
    if (a.indices) a.indices[at] = index;
}

template <class S, class T>
CYGRAD_INLINE void max_pool_backward(const PoolArguments& a) {
    const int64_t at = position<1>(0);
    if (at >= a.count) return;
    const Window& window = a.window;
    int64_t plane = at;
    const Place place = take_place(plane, a.volume);
    const int64_t own = flat(place, window.lengths), start = plane * volume_of(window.counts);
    Place first, last;  // Of the windows that span this element.
#pragma unroll
    for (int dim = 0; dim < 3; dim++) {
        if (a.adaptive) {
            int64_t at = place.at[dim], count = window.counts[dim], length = window.lengths[dim];
            first.at[dim] = int(at * count / length);
            last.at[dim] = int(((at + 1) * count - 1) / length);
            continue;
        }
        int padded = place.at[dim] + window.padding[dim], stride = window.stride[dim];
        int early = padded - (window.kernel[dim] - 1) * window.dilation[dim];
        first.at[dim] = early > 0 ? (early + stride - 1) / stride : 0;
        last.at[dim] = math::minimum(padded / stride, window.counts[dim] - 1);
    }
    T total = 0;
    for (int z = first.at[0]; z <= last.at[0]; z++) {
        for (int y = first.at[1]; y <= last.at[1]; y++) {
            for (int x = first.at[2]; x <= last.at[2]; x++) {
                int64_t here = start + flat(Place{{z, y, x}}, window.counts);
                if (a.indices[here] == own) total += load<T, S>(a.source, here);
            }
        }
    }
    item<S>(a.out, at) = convert<S>(total);
}

}  // namespace cygrad::cuda
