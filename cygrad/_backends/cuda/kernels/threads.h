// How a thread finds its elements, and how the threads of a block combine their values.
#pragma once

#include "arguments.h"
#include "convert.h"

namespace cygrad::cuda {

CYGRAD_INLINE int64_t quotient(int64_t index, const Divider& by) {
    return int64_t((__umul64hi(index, by.multiplier) + uint64_t(index)) >> int(by.shift));
}

// The byte offsets of the element at row-major position `index`. A `RANK` of 0 is read at run time.
template <int COUNT, int RANK = 0>
CYGRAD_INLINE void find_offsets(
    int64_t* offsets, int64_t index, const Extent& extent, const Operand* operands
) {
#pragma unroll
    for (int k = 0; k < COUNT; k++) offsets[k] = 0;
#pragma unroll
    for (int dim = 0; dim < MAX_RANK; dim++) {
        bool outermost = dim == MAX_RANK - 1 || dim == (RANK ? RANK : int(extent.rank)) - 1;
        int64_t coordinate = index;
        if (!outermost) {
            index = quotient(index, extent.dims[dim]);
            coordinate -= index * extent.dims[dim].size;
        }
#pragma unroll
        for (int k = 0; k < COUNT; k++) offsets[k] += coordinate * operands[k].strides[dim];
        if (outermost) break;
    }
}

template <class S>
CYGRAD_INLINE S& element(char* data, int64_t offset) {
    return *reinterpret_cast<S*>(data + offset);
}

// The `turn`th of the `TURNS` positions of this thread. Neighbours get neighbouring positions.
template <int TURNS>
CYGRAD_INLINE int64_t position(int turn) {
    return (int64_t(blockIdx.x) * TURNS + turn) * blockDim.x + threadIdx.x;
}

CYGRAD_INLINE int team_member(Team team) { return threadIdx.x / team.step & (team.size - 1); }

CYGRAD_INLINE int64_t team_group(Team team) {
    int within = team.step == 1 ? threadIdx.x / team.size : threadIdx.x & (team.step - 1);
    return int64_t(blockIdx.x) * (blockDim.x / team.size) + within;
}

template <class T>
CYGRAD_INLINE T exchange(T value, int mask) {
    struct Words {
        uint32_t at[sizeof(T) / 4];
    };
    Words words = math::bit_cast<Words>(value);
#pragma unroll
    for (int i = 0; i < int(sizeof(T) / 4); i++) {
        words.at[i] = __shfl_xor_sync(0xffffffff, words.at[i], mask);
    }
    return math::bit_cast<T>(words);
}

// Gives each thread the combination of its team's values. Every thread of the block must call it.
template <class Operation, class T>
CYGRAD_INLINE T combine_team(T value, Team team) {
    int mask = team.step, end = team.step * team.size;
    for (; mask < end && mask < 32; mask *= 2) {
        value = Operation::combine(value, exchange(value, mask));
    }
    if (mask < end) {
        __shared__ T values[THREADS];
        values[threadIdx.x] = value;
        __syncthreads();
        int first = threadIdx.x & ~(end - mask);
        value = values[first];
        for (int i = mask; i < end; i += mask) value = Operation::combine(value, values[first + i]);
        __syncthreads();
    }
    return value;
}

template <class T>
struct Sum {
    typedef T Accumulator;
    CYGRAD_INLINE static T identity() { return T(0); }
    CYGRAD_INLINE static T combine(T a, T b) { return a + b; }
};

}  // namespace cygrad::cuda
