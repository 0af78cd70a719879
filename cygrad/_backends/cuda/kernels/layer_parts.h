// What the kernels of layers share.
#pragma once

#include "layer_arguments.h"
#include "pointwise.h"
#include "reduce.h"

namespace cygrad::cuda {

// Only its type is used: that of a kernel's one parameter.
template <class Arguments>
Arguments parameter_of(void (*body)(const Arguments&));

template <class T>
struct Pair {
    T first, second;

    CYGRAD_INLINE Pair operator+(Pair other) const {
        return {first + other.first, second + other.second};
    }
};

template <class T>
CYGRAD_INLINE Pair<T> team_sums(Pair<T> own, Team team) {
    return combine_team<Sum<Pair<T>>>(own, team);
}

CYGRAD_INLINE Team whole_block() { return {int(blockDim.x), 1}; }

// Leaves the quotient in `index`, and returns the remainder.
CYGRAD_INLINE int64_t take_digit(int64_t& index, const Divider& by) {
    int64_t whole = index;
    index = quotient(whole, by);
    return whole - index * by.size;
}

template <class S>
CYGRAD_INLINE S& item(char* data, int64_t index) {
    return reinterpret_cast<S*>(data)[index];
}

template <class T, class S>
CYGRAD_INLINE T load(char* data, int64_t index) {
    return convert<T>(item<S>(data, index));
}

template <class T>
CYGRAD_INLINE T load_item(char* data, int64_t index, int dtype) {
    return load_any<T>(data + index * width_of(dtype), dtype);
}

template <class T>
CYGRAD_INLINE void store_item(char* data, int64_t index, int dtype, T value) {
    store_any(data + index * width_of(dtype), dtype, value);
}

template <class S, class T, int WIDTH>
CYGRAD_INLINE void load_pack(T (&values)[WIDTH], char* data, int64_t index) {
    Pack<S, WIDTH> pack = item<Pack<S, WIDTH>>(data, index);
#pragma unroll
    for (int i = 0; i < WIDTH; i++) values[i] = convert<T>(pack.at[i]);
}

template <class S, class T, int WIDTH>
CYGRAD_INLINE void store_pack(const T (&values)[WIDTH], char* data, int64_t index) {
    Pack<S, WIDTH> pack;
#pragma unroll
    for (int i = 0; i < WIDTH; i++) pack.at[i] = convert<S>(values[i]);
    item<Pack<S, WIDTH>>(data, index) = pack;
}

// The last of `count` ascending starts that is at most this block's number.
template <class Start>
CYGRAD_INLINE int owner_of_block(int count, const Start& start_of) {
    int low = 0;
    while (count > 1) {
        int half = count / 2;
        if (start_of(low + half) <= blockIdx.x) low += half;
        count -= half;
    }
    return low;
}

template <class T>
CYGRAD_INLINE void fold_partials(const FoldArguments& a) {
    int64_t group = team_group(a.team);
    T total = 0;
    if (group < a.count) {
#pragma unroll 4
        for (int64_t split = team_member(a.team); split < a.splits; split += a.team.size) {
            total += item<T>(a.partials, split * a.count + group);
        }
    }
    total = combine_team<Sum<T>>(total, a.team);
    bool second = group >= a.boundary;
    char* out = second ? a.outs[1] : a.outs[0];
    if (group < a.count && team_member(a.team) == 0 && out) {
        store_item(out, second ? group - a.boundary : group, a.out_dtype, total);
    }
}

}  // namespace cygrad::cuda
