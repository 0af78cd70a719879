// Sliding windows over three dims.
#pragma once

#include "layer_parts.h"

namespace cygrad::cuda {

struct Place {
    int at[3];
};

// Leaves in `index` what lies outside the volume.
CYGRAD_INLINE Place take_place(int64_t& index, const Volume& volume) {
    Place place;
#pragma unroll
    for (int dim = 2; dim >= 0; dim--) place.at[dim] = int(take_digit(index, volume.dims[dim]));
    return place;
}

CYGRAD_INLINE int64_t flat(Place place, const int (&sizes)[3]) {
    return (int64_t(place.at[0]) * sizes[1] + place.at[1]) * sizes[2] + place.at[2];
}

CYGRAD_INLINE int64_t volume_of(const int (&sizes)[3]) {
    return int64_t(sizes[0]) * sizes[1] * sizes[2];
}

CYGRAD_INLINE int64_t offset_in(const Image& image, int64_t sample, int64_t channel, Place place) {
    const int64_t* steps = image.steps;
    return sample * steps[0] + channel * steps[1] + place.at[0] * steps[2] +
           place.at[1] * steps[3] + place.at[2] * steps[4];
}

// Where a tap of the window at `at` meets the image. If `TRANSPOSED`, the window whose tap meets
// the image at `at`. Negative if there is none.
template <bool TRANSPOSED>
CYGRAD_INLINE int across(const Window& window, int dim, int at, int tap) {
    int shift = tap * window.dilation[dim] - window.padding[dim], stride = window.stride[dim];
    if (!TRANSPOSED) return at * stride + shift < window.lengths[dim] ? at * stride + shift : -1;
    at -= shift;
    if (stride > 1) at = at % stride ? -1 : at / stride;
    return at < window.counts[dim] ? at : -1;
}

// Calls `body(tap, other place, whether that exists)`, for absent ones only if `ALL`.
template <bool TRANSPOSED, bool ALL, class Body>
CYGRAD_INLINE void over_taps(const Window& window, Place place, const Body& body) {
    for (int i = 0; i < window.kernel[0]; i++) {
        int z = across<TRANSPOSED>(window, 0, place.at[0], i);
        if (!ALL && z < 0) continue;
        for (int j = 0; j < window.kernel[1]; j++) {
            int y = across<TRANSPOSED>(window, 1, place.at[1], j);
            if (!ALL && y < 0) continue;
            int first = (i * window.kernel[1] + j) * window.kernel[2];
            for (int k = 0; k < window.kernel[2]; k++) {
                int x = across<TRANSPOSED>(window, 2, place.at[2], k);
                if (ALL || x >= 0) body(first + k, Place{{z, y, x}}, (z | y | x) >= 0);
            }
        }
    }
}

}  // namespace cygrad::cuda
