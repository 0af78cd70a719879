// What the three sets of convolution kernels share.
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

enum Pass { FORWARD, TO_INPUT, TO_WEIGHT };

bool suits_direct(const Convolution& shape, Pass pass);

// The gradients return false, and leave the work to others, if zeros in the gaps of their grid may
// meet a NaN or an infinity.
template <class T>
struct Direct {
    static void forward(const Convolution& shape, Elements<T> output, Elements<T> image,
                        const T* weight, const T* bias);
    static bool to_input(const Convolution& shape, Elements<T> image, Elements<T> output,
                         const T* weight, const T* bias);
    static bool to_weight(const Convolution& shape, T* weight, Elements<T> output,
                          Elements<T> image);
};

// Sums tiles into `size` weights for each group. `add(total, is_first, group, tile, scratch)` adds
// one, or overwrites the total with the first. Each part has a fixed set of tiles and a total of
// its own, so that runs repeat exactly.
template <class T, class Add>
void sum_tiles(T* weight, int64_t groups, int64_t size, int64_t tiles, int64_t workers,
               int64_t room, const Add& add) {
    const int64_t whole = groups * size, parts = std::min(tiles, parts_of(workers, groups));
    Scratch memory;
    T* totals = reinterpret_cast<T*>(memory.reserve((parts - 1) * whole, DTYPE_OF<T>));
    share<T>(parts * groups, workers, room, [&](int64_t task, T* scratch) {
        int64_t part = task / groups, group = task % groups;
        T* total = (part ? totals + (part - 1) * whole : weight) + group * size;
        for (int64_t tile = part; tile < tiles; tile += parts) {
            add(total, tile == part, group, tile, scratch);
        }
    });
    constexpr int64_t CHUNK = 4096;
    share<T>(parts_of(whole, CHUNK), workers_for(3.0 * (parts - 1) * whole), 0, [&](int64_t i, T*) {
        T* total = weight + i * CHUNK;
        for (int64_t part = 1; part < parts; part++) {
            add_into<T>(total, 0, {total, 0}, {totals + (part - 1) * whole + i * CHUNK, 0}, 1,
                        std::min(CHUNK, whole - i * CHUNK));
        }
    });
}

}  // namespace cygrad::cpu::convolution
