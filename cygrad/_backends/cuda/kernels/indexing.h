// Gather and scatter. An index out of range is reported to the host, and its element is skipped.
#pragma once

#include "threads.h"

namespace cygrad::cuda {

constexpr int64_t SKIPPED = LOWEST_INTEGER;  // Stands for the offset of a bad index.

CYGRAD_INLINE void report_index(
    unsigned* claim, volatile IndexFault* fault, int64_t index, int64_t size, int dim
) {
    if (atomicCAS(claim, 0u, 1u) != 0) return;
    fault->index = index;
    fault->size = size;
    fault->dim = dim;
    __threadfence_system();
    fault->raised = 1;
}

CYGRAD_INLINE void locate(const LocateArguments& arguments) {
    int64_t at = position<1>(0), bytes[2];
    if (at >= arguments.extent.count) return;
    const Operand* operands = arguments.operands;
    find_offsets<2>(bytes, at, arguments.extent, operands);
    int64_t& offset = element<int64_t>(operands[0].data, bytes[0]);
    int64_t given = load_any<int64_t>(operands[1].data + bytes[1], operands[1].dtype);
    int64_t index = given < 0 && arguments.wrap ? given + arguments.size : given;
    if (index >= 0 && index < arguments.size) {
        int64_t earlier = arguments.add ? offset : 0;
        offset = earlier == SKIPPED ? SKIPPED : earlier + index * arguments.stride;
        return;
    }
    offset = SKIPPED;
    report_index(arguments.fault_claim, arguments.fault, given, arguments.size, arguments.dim);
}

// The two ends of one element's move. `entry` is null if there is nothing to move.
template <class S>
struct Move {
    S* value = nullptr;
    S* entry = nullptr;

    CYGRAD_INLINE void aim(const MoveArguments& arguments, int64_t at) {
        const Operand* operands = arguments.operands;
        int64_t count = arguments.extent.count, bytes[3];
        // Past the end it repeats the last load, so that no branch parts a thread's loads.
        find_offsets<3>(bytes, math::minimum(at, count - 1), arguments.extent, operands);
        int64_t offset = element<int64_t>(operands[2].data, bytes[2]);
        if (at >= count) return;
        value = reinterpret_cast<S*>(operands[0].data + bytes[0]);
        if (offset != SKIPPED) entry = reinterpret_cast<S*>(operands[1].data + bytes[1]) + offset;
    }
};

template <class S>
CYGRAD_INLINE void take(const MoveArguments& arguments) {
    constexpr int TURNS = INDEXED_PER_THREAD;
    Move<S> moves[TURNS];
    S values[TURNS];
#pragma unroll
    for (int i = 0; i < TURNS; i++) moves[i].aim(arguments, position<TURNS>(i));
#pragma unroll
    for (int i = 0; i < TURNS; i++) values[i] = moves[i].entry ? *moves[i].entry : S();
#pragma unroll
    for (int i = 0; i < TURNS; i++) {
        if (moves[i].value) *moves[i].value = values[i];
    }
}

template <class S>
CYGRAD_INLINE void add_atomically(S* entry, S value) {
    if constexpr (is_complex<S>) {
        atomicAdd(&entry->re, value.re);
        atomicAdd(&entry->im, value.im);
    } else if constexpr (dtype_of<S> == BOOL) {
        if (value.byte) entry->byte = 1;
    } else if constexpr (dtype_of<S> == INT64 || dtype_of<S> == UINT64) {
        atomicAdd(reinterpret_cast<unsigned long long*>(entry), (unsigned long long)value);
    } else if constexpr (sizeof(S) >= 4) {
        atomicAdd(entry, value);
    } else {
        // Narrow types have no atomics, so the word around the element is swapped.
        int misalignment = int(reinterpret_cast<uint64_t>(entry) & 3), shift = 8 * misalignment;
        unsigned* word = reinterpret_cast<unsigned*>(reinterpret_cast<char*>(entry) - misalignment);
        unsigned mask = (1u << 8 * sizeof(S)) - 1, found = *word, expected;
        do {
            expected = found;
            unsigned bits = expected >> shift & mask;
            if constexpr (math::IS_NARROW<S>) {
                bits = S(float(math::bit_cast<S>(uint16_t(bits))) + float(value)).bits;
            } else {
                bits = (bits + unsigned(value)) & mask;
            }
            found = atomicCAS(word, expected, (expected & ~(mask << shift)) | bits << shift);
        } while (found != expected);
    }
}

template <class S>
CYGRAD_INLINE void put_add(const MoveArguments& arguments) {
    Move<S> move;
    move.aim(arguments, position<1>(0));
    if (move.entry) add_atomically(move.entry, *move.value);
}

// For one block: a thread writes unless a later one has the same target.
template <class S>
CYGRAD_INLINE void put_few(const MoveArguments& arguments) {
    __shared__ S* entries[THREADS];
    Move<S> move;
    move.aim(arguments, threadIdx.x);
    entries[threadIdx.x] = move.entry;
    __syncthreads();
    bool wins = move.entry != nullptr;
    for (int i = threadIdx.x + 1; i < int(arguments.extent.count); i++) {
        wins &= entries[i] != move.entry;
    }
    if (wins) *move.entry = *move.value;
}

template <class S>
CYGRAD_INLINE unsigned long long* winner_of(const MoveArguments& arguments, S* entry) {
    uint64_t bytes = reinterpret_cast<char*>(entry) - arguments.origin;
    unsigned long long key = bytes / sizeof(S);
    if (!arguments.keys) return arguments.winners + key;
    key += 1;  // Zero marks a free slot.
    unsigned long long slot = key * 0x9e3779b97f4a7c15ull >> (64 - arguments.hash_bits);
    while (true) {
        unsigned long long holder = atomicCAS(arguments.keys + slot, 0ull, key);
        if (holder == 0 || holder == key) return arguments.winners + slot;
        slot = (slot + 1) & ((1ull << arguments.hash_bits) - 1);
    }
}

template <class S>
CYGRAD_INLINE void put_claim(const MoveArguments& arguments) {
    unsigned long long at = position<1>(0);
    Move<S> move;
    move.aim(arguments, at);
    if (move.entry) atomicMax(winner_of(arguments, move.entry), at + 1);
}

// With no `winners`, the host knows that the targets all differ.
template <class S>
CYGRAD_INLINE void put_winners(const MoveArguments& arguments) {
    unsigned long long at = position<1>(0);
    Move<S> move;
    move.aim(arguments, at);
    if (move.entry && (!arguments.winners || *winner_of(arguments, move.entry) == at + 1)) {
        *move.entry = *move.value;
    }
}

}  // namespace cygrad::cuda
