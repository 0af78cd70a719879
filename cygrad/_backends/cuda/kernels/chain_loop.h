// The loop around a chain of pointwise stages, and the end of its totals.
//
// A `Body`, which chain_source.py writes, has the constants WIDTH, KEPT, REDUCED (ranks) and TOTALS,
// and ACROSS if the innermost dim is kept. Its `at` does one pack, and `each` visits its `Totals`.
#pragma once

#include "chain_arguments.h"
#include "pointwise.h"

namespace cygrad::cuda {

template <class S, int WIDTH, Access ACCESS>
CYGRAD_INLINE Pack<S, WIDTH> load_pack(const ChainWord& array, int64_t place, int64_t step) {
    const S* first = reinterpret_cast<const S*>(array.data) + place;
    if constexpr (ACCESS == ADJACENT) return *reinterpret_cast<const Pack<S, WIDTH>*>(first);
    Pack<S, WIDTH> pack;
#pragma unroll
    for (int i = 0; i < WIDTH; i++) pack.at[i] = first[i * step];
    return pack;
}

template <Access ACCESS, class S, int WIDTH>
CYGRAD_INLINE void store_pack(
    const ChainWord& array, int64_t place, int64_t step, const Pack<S, WIDTH>& pack
) {
    S* first = reinterpret_cast<S*>(array.data) + place;
    if constexpr (ACCESS == ADJACENT) {
        *reinterpret_cast<Pack<S, WIDTH>*>(first) = pack;
    } else {
#pragma unroll
        for (int i = 0; i < WIDTH; i++) first[i * step] = pack.at[i];
    }
}

// A host scalar, which travels in its lane.
template <class T>
CYGRAD_INLINE T passed_in(const ChainWord* words) {
    if constexpr (is_complex<T>) return T(words[0].real, words[1].real);
    else if constexpr (dtype_of<T> == FLOAT32) return math::bit_cast<float>(uint32_t(words->integer));
    else return math::bit_cast<T>(words->integer);
}

// The same value, but the compiler cannot know. So it does not fuse one stage's product into the
// next one's sum, which would make `x * x - x * x` other than zero.
template <class T>
CYGRAD_INLINE T sealed(T value, int64_t zero) {
    if constexpr (is_complex<T>) {
        return T(sealed(value.re, zero), sealed(value.im, zero));
    } else if constexpr (dtype_of<T> == FLOAT32) {
        return math::bit_cast<float>(math::bit_cast<uint32_t>(value) ^ uint32_t(zero));
    } else if constexpr (dtype_of<T> == FLOAT64) {
        return math::bit_cast<double>(math::bit_cast<uint64_t>(value) ^ uint32_t(zero));
    } else {
        return value;
    }
}

// One thread's sums for a total: one for each element of a pack if those are different groups.
template <class T, class Out, int COUNT>
struct Total {
    T sums[COUNT];

    CYGRAD_INLINE Total() {
#pragma unroll
        for (int i = 0; i < COUNT; i++) sums[i] = T(0);
    }

    template <class From>
    CYGRAD_INLINE void add(int i, From term) {
        sums[i % COUNT] = sums[i % COUNT] + convert<T>(term);
    }

    CYGRAD_INLINE void combine(Team team) {
#pragma unroll
        for (int i = 0; i < COUNT; i++) sums[i] = combine_team<Sum<T>>(sums[i], team);
    }

    CYGRAD_INLINE static T& partial(char* partials, int i, int split) {
        return element<T>(partials, (int64_t(i) * gridDim.y + split) * PARTIAL_BYTES);
    }

    CYGRAD_INLINE void leave(char* partials) const {
#pragma unroll
        for (int i = 0; i < COUNT; i++) partial(partials, i, blockIdx.y) = sums[i];
    }

    CYGRAD_INLINE void collect(char* partials, int first, int step) {
#pragma unroll
        for (int i = 0; i < COUNT; i++) {
            sums[i] = T(0);
            for (int split = first; split < int(gridDim.y); split += step) {
                sums[i] = sums[i] + partial(partials, i, split);
            }
        }
    }

    // The word after the address is the divisor.
    CYGRAD_INLINE void deliver(const ChainWord* array, int64_t place, int64_t step) const {
        double divisor = array[1].real;
#pragma unroll
        for (int i = 0; i < COUNT; i++) {
            T total = sums[i];
            if constexpr (is_complex<T>) total = T(total.re / divisor, total.im / divisor);
            else if (divisor != 1) total = T(total / divisor);
            reinterpret_cast<Out*>(array->data)[place + i * step] = convert<Out>(total);
        }
    }
};

template <int RANK, int FIRST_STEP>
CYGRAD_INLINE void find_coordinates(int64_t* coordinates, int64_t index, const Extent& extent) {
#pragma unroll
    for (int dim = 0; dim < RANK - 1; dim++) {
        int64_t outer = quotient(index, extent.dims[dim]);
        coordinates[dim] = index - outer * extent.dims[dim].size;
        index = outer;
    }
    coordinates[RANK - 1] = index;
    coordinates[0] *= FIRST_STEP;
}

// True in the last block to get here, of those that share its groups. It sees what they all wrote.
CYGRAD_INLINE bool arrives_last(unsigned* arrivals) {
    __shared__ bool is_last;
    __syncthreads();
    if (threadIdx.x == 0) {
        __threadfence();
        is_last = atomicAdd(arrivals + blockIdx.x, 1u) == gridDim.y - 1;
        if (is_last) arrivals[blockIdx.x] = 0;
        __threadfence();
    }
    __syncthreads();
    return is_last;
}

// Whichever block is last adds up the partial sums in their order, so the totals are repeatable.
template <class Body, int WORDS>
CYGRAD_INLINE void run_chain(const ChainArguments<WORDS>& arguments) {
    constexpr int COUNT = Body::ACROSS ? Body::WIDTH : 1;
    const ChainWord* words = arguments.words;
    Team team = Body::TOTALS ? arguments.team : Team{1, 1};
    int64_t group = team_group(team), at[Body::KEPT + Body::REDUCED] = {};
    bool present = group < arguments.kept.count;
    typename Body::Totals totals;
    find_coordinates<Body::KEPT, COUNT>(at, group, arguments.kept);
    if constexpr (Body::TOTALS == 0) {
        if (present) Body::at(words, at, totals);
    } else {
        int member = team_member(team);
        int64_t step = int64_t(gridDim.y) * team.size, end = present ? arguments.reduced.count : 0;
#pragma unroll 1
        for (int64_t index = int64_t(blockIdx.y) * team.size + member; index < end; index += step) {
            find_coordinates<Body::REDUCED, Body::WIDTH / COUNT>(
                at + Body::KEPT, index, arguments.reduced
            );
            Body::at(words, at, totals);
        }
        Body::each(totals, [&](auto& total, int) { total.combine(team); });
        if (gridDim.y > 1) {
            auto partials = [&](int number) {
                int64_t sums = (group * Body::TOTALS + number) * COUNT;
                return arguments.partials + sums * gridDim.y * PARTIAL_BYTES;
            };
            if (present && member == 0) {
                Body::each(totals, [&](auto& total, int number) { total.leave(partials(number)); });
            }
            if (!arrives_last(arguments.arrivals)) return;
            Body::each(totals, [&](auto& total, int number) {
                if (present) total.collect(partials(number), member, team.size);
                total.combine(team);
            });
        }
        if (present && member == 0) Body::deliver(words, at, totals);
    }
}

}  // namespace cygrad::cuda
