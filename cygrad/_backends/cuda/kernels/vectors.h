// One pass over many vectors in one launch: an optimiser's update, and the norm of each.
#pragma once

#include "layer_parts.h"

namespace cygrad::cuda {

// A block's place in a table whose rows have `COUNT` addresses.
template <int COUNT>
struct Stretch {
    char* data[COUNT];
    int64_t first, length;

    CYGRAD_INLINE explicit Stretch(const VectorsArguments& a) {
        constexpr int PITCH = COUNT + 2;
        int row = PITCH * owner_of_block(int(a.rows), [&](int i) { return a.table[i * PITCH]; });
        first = int64_t(blockIdx.x - a.table[row]) * VECTOR_BLOCK + threadIdx.x * VECTOR_PACK;
        length = a.table[row + 1];
#pragma unroll
        for (int k = 0; k < COUNT; k++) data[k] = reinterpret_cast<char*>(a.table[row + 2 + k]);
    }

    CYGRAD_INLINE int64_t start(int turn) const { return first + turn * THREADS * VECTOR_PACK; }

    template <class S>
    CYGRAD_INLINE bool packs(int slot, int64_t at) const {
        uint64_t address = reinterpret_cast<uint64_t>(data[slot]);
        return at + VECTOR_PACK <= length && address % sizeof(Pack<S, VECTOR_PACK>) == 0;
    }

    template <class S, class T>
    CYGRAD_INLINE void read(T (&values)[VECTOR_PACK], int slot, int64_t at) const {
        if (packs<S>(slot, at)) return load_pack<S>(values, data[slot], at / VECTOR_PACK);
#pragma unroll
        for (int i = 0; i < VECTOR_PACK; i++) {
            values[i] = at + i < length ? load<T, S>(data[slot], at + i) : T(0);
        }
    }

    template <class S, class T>
    CYGRAD_INLINE void write(const T (&values)[VECTOR_PACK], int slot, int64_t at) const {
        if (packs<S>(slot, at)) return store_pack<S>(values, data[slot], at / VECTOR_PACK);
#pragma unroll
        for (int i = 0; i < VECTOR_PACK; i++) {
            if (at + i < length) item<S>(data[slot], at + i) = convert<S>(values[i]);
        }
    }
};

template <int INDEX, class S, bool WRITTEN>
struct Slot {
    template <class Place, class Values>
    CYGRAD_INLINE static void read(const Place& place, Values& values, int64_t at) {
        place.template read<S>(values[INDEX], INDEX, at);
    }

    template <class Place, class Values>
    CYGRAD_INLINE static void write(const Place& place, const Values& values, int64_t at) {
        if (WRITTEN) place.template write<S>(values[INDEX], INDEX, at);
    }
};

// `Stages` is generated. It fetches its numbers, and runs on element `i` of each slot.
template <class Stages, class T, class... Slots>
CYGRAD_INLINE void update(const VectorsArguments& a) {
    const Stretch<sizeof...(Slots)> place(a);
    T numbers[UPDATE_NUMBERS], values[UPDATE_TENSORS + 2][VECTOR_PACK];
    Stages::fetch(numbers, a.numbers);
#pragma unroll 1
    for (int turn = 0; turn < VECTOR_TURNS && place.start(turn) < place.length; turn++) {
        (Slots::read(place, values, place.start(turn)), ...);
#pragma unroll
        for (int i = 0; i < VECTOR_PACK; i++) Stages::run(values, i, numbers);
        (Slots::write(place, values, place.start(turn)), ...);
    }
}

// In float64, where the square of no narrower float overflows. A row has a vector and its result.
template <class S>
CYGRAD_INLINE void sum_squares(const VectorsArguments& a) {
    const Stretch<2> place(a);
    float values[VECTOR_TURNS][VECTOR_PACK];
    double total = 0;
#pragma unroll
    for (int turn = 0; turn < VECTOR_TURNS; turn++) {
        place.template read<S>(values[turn], 0, place.start(turn));
    }
#pragma unroll
    for (int i = 0; i < VECTOR_TURNS * VECTOR_PACK; i++) {
        double value = values[i / VECTOR_PACK][i % VECTOR_PACK];
        total += value * value;
    }
    total = combine_team<Sum<double>>(total, whole_block());
    if (threadIdx.x == 0) a.partials[blockIdx.x] = total;
}

// A block for each row.
template <class Result>
CYGRAD_INLINE void finish_lengths(const VectorsArguments& a) {
    const int row = 4 * blockIdx.x;
    int64_t end = blockIdx.x + 1 < a.rows ? int64_t(a.table[row + 4]) : a.blocks;
    double total = 0;
    for (int64_t i = a.table[row] + threadIdx.x; i < end; i += blockDim.x) total += a.partials[i];
    total = combine_team<Sum<double>>(total, whole_block());
    if (threadIdx.x == 0) {
        *reinterpret_cast<Result*>(a.table[row + 3]) = convert<Result>(math::sqrt(total));
    }
}

}  // namespace cygrad::cuda
