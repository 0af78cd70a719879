// Top-k in the order of a stable sort, where NaN is the largest value and the zeros are equal.
// A radix selection finds the k, and counting those before each puts them in order.
#pragma once

#include "layer_parts.h"

namespace cygrad::cuda {

// A key fills the highest bytes of its word, as many as the value has.
template <class S>
CYGRAD_INLINE uint64_t key_of(S value) {
    constexpr int UNUSED = 64 - 8 * sizeof(S);
    constexpr uint64_t SIGN = 1ull << 63, ALL = ~0ull << UNUSED;
    if constexpr (dtype_of<S> == BOOL) {
        return value.byte ? SIGN : 0;
    } else if constexpr (is_integral<S>) {
        return uint64_t(value) << UNUSED ^ (S(-1) < S(0) ? SIGN : 0);
    } else {
        auto wide = math::Wide<S>(value);
        uint64_t bits;
        if constexpr (math::IS_NARROW<S>) bits = value.bits;
        else bits = math::bit_cast<typename math::Format<S>::Bits>(value);
        bits <<= UNUSED;
        return wide != wide ? ALL : wide == 0 ? SIGN : bits ^ (bits & SIGN ? ALL : SIGN);
    }
}

// One row of values, or with `RANKED` of the candidates that a launch has left.
template <class S, bool RANKED>
struct Line {
    const SelectArguments& a;
    int64_t outer, within;

    CYGRAD_INLINE Line(const SelectArguments& a, int64_t row) : a(a), outer(row) {
        within = take_digit(outer, a.inner);
    }

    CYGRAD_INLINE Ranked operator[](int64_t i) const {
        if (RANKED) return item<Ranked>(a.source, (outer * a.inner.size + within) * a.length + i);
        uint64_t key = key_of(item<S>(a.source, (outer * a.length + i) * a.inner.size + within));
        return {a.largest ? ~key : key, uint64_t(i)};
    }
};

CYGRAD_INLINE bool precedes(Ranked a, Ranked b) {
    return a.key < b.key || (a.key == b.key && a.index < b.index);
}

// A block of THREADS leaves the first k of its part of a row, in any order.
template <class S, bool RANKED>
CYGRAD_INLINE void select_first(const SelectArguments& a) {
    static_assert(THREADS == 256, "a thread for each value of a byte");
    __shared__ unsigned counts[THREADS], found[3], taken;
    int64_t row = blockIdx.x;
    const int64_t part = take_digit(row, a.share);
    const Line<S, RANKED> line(a, row);
    const int64_t first = a.length * part / a.share.size + threadIdx.x;
    const int64_t end = a.length * (part + 1) / a.share.size;
    Ranked prefix = {0, 0}, mask = {0, 0};
    unsigned wanted = unsigned(a.k);
    if (threadIdx.x == 0) taken = 0;
    for (int digit = 0; digit < int(sizeof(S)) + a.index_bytes; digit++) {
        const bool of_key = digit < int(sizeof(S));
        const int shift = 8 * (of_key ? 7 - digit : int(sizeof(S)) + a.index_bytes - 1 - digit);
        counts[threadIdx.x] = 0;
        __syncthreads();
#pragma unroll 4
        for (int64_t i = first; i < end; i += THREADS) {
            Ranked each = line[i];
            if ((each.key & mask.key) != prefix.key) continue;
            if ((each.index & mask.index) != prefix.index) continue;
            atomicAdd(&counts[(of_key ? each.key : each.index) >> shift & 255], 1u);
        }
        __syncthreads();
        unsigned before = 0, own = counts[threadIdx.x];
        for (int i = 0; own && i < int(threadIdx.x); i++) before += counts[i];
        if (before < wanted && wanted <= before + own) {
            found[0] = threadIdx.x, found[1] = wanted - before, found[2] = own;
        }
        __syncthreads();
        const uint64_t byte = uint64_t(found[0]) << shift, ones = uint64_t(255) << shift;
        if (of_key) prefix.key |= byte, mask.key |= ones;
        else prefix.index |= byte, mask.index |= ones;
        wanted = found[1];
        if (wanted == found[2]) break;
    }
#pragma unroll 4
    for (int64_t i = first; i < end; i += THREADS) {
        Ranked each = line[i];
        if (precedes(prefix, {each.key & mask.key, each.index & mask.index})) continue;
        item<Ranked>(a.out, blockIdx.x * a.k + atomicAdd(&taken, 1u)) = each;
    }
}

// A thread for each element of a short row.
template <class S, bool RANKED>
CYGRAD_INLINE void place_by_rank(const SelectArguments& a) {
    int64_t row = position<1>(0), rank = 0;
    if (row >= a.count) return;
    const int64_t at = take_digit(row, a.share);
    const Line<S, RANKED> line(a, row);
    const Ranked own = line[at];
#pragma unroll 4
    for (int64_t i = 0; i < a.length; i++) rank += precedes(line[i], own);
    if (rank >= a.k) return;
    item<int64_t>(a.out, (line.outer * a.k + rank) * a.inner.size + line.within) = own.index;
}

}  // namespace cygrad::cuda
