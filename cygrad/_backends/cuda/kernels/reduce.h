// Reductions. They use no atomics, so one input always gives one result.
#pragma once

#include "threads.h"

namespace cygrad::cuda {

template <class T>
struct Product {
    typedef T Accumulator;
    CYGRAD_INLINE static T identity() { return T(1); }
    CYGRAD_INLINE static T combine(T a, T b) { return a * b; }
};

template <class T, bool LARGEST>
struct Extreme {
    typedef T Accumulator;

    CYGRAD_INLINE static T identity() {
        if constexpr (is_integral<T>) return LARGEST ? LOWEST_INTEGER : ~LOWEST_INTEGER;
        else return T(LARGEST ? -math::infinity() : math::infinity());
    }

    CYGRAD_INLINE static T combine(T a, T b) {
        return LARGEST ? math::maximum(a, b) : math::minimum(a, b);
    }
};

template <class T>
struct Candidate {
    T value;
    int64_t index;
};

template <class T, bool LARGEST>
struct FirstExtreme {
    typedef Candidate<T> Accumulator;

    CYGRAD_INLINE static Accumulator identity() {
        return {Extreme<T, LARGEST>::identity(), ~LOWEST_INTEGER};
    }

    CYGRAD_INLINE static bool beats(T a, T b) {
        return (LARGEST ? a > b : a < b) || (a != a && b == b);
    }

    CYGRAD_INLINE static Accumulator combine(Accumulator a, Accumulator b) {
        bool second = beats(b.value, a.value) || (!beats(a.value, b.value) && b.index < a.index);
        return {second ? b.value : a.value, second ? b.index : a.index};
    }
};

template <class T, class S>
CYGRAD_INLINE void admit(T& to, S value, int64_t) { to = convert<T>(value); }

template <class T, class S>
CYGRAD_INLINE void admit(Candidate<T>& to, S value, int64_t index) {
    to = {convert<T>(value), index};
}

template <class T>
CYGRAD_INLINE void admit(Candidate<T>& to, Candidate<T> partial, int64_t) { to = partial; }

template <class T>
CYGRAD_INLINE void deliver(const ReduceArguments& arguments, int64_t, char* out, T total) {
    if constexpr (is_complex<T>) {
        total = T(total.re / arguments.divisor, total.im / arguments.divisor);
    } else if constexpr (!is_integral<T>) {
        if (arguments.divisor != 1) total = T(total / arguments.divisor);
    }
    store_any(out, arguments.out_dtype, total);
}

template <class T>
CYGRAD_INLINE void deliver(
    const ReduceArguments& arguments, int64_t group, char* out, Candidate<T> best
) {
    store_any(out, arguments.out_dtype, best.value);
    arguments.indices[group] = best.index;
}

CYGRAD_INLINE int width_of(int dtype) {
#define CYGRAD_WIDTH(code, name, kind, bytes, ...) dtype == code ? bytes :
    return CYGRAD_DTYPES(CYGRAD_WIDTH) 0;
#undef CYGRAD_WIDTH
}

// Members `index`, `index + step` and so on of one group, with `BATCH` loads in flight.
template <class Operation, class S, int RANK, int BATCH>
CYGRAD_INLINE typename Operation::Accumulator fold(
    const ReduceArguments& arguments, char* source, int64_t index, int64_t step
) {
    typename Operation::Accumulator total = Operation::identity(), terms[BATCH];
    int64_t count = arguments.reduced.count, offset;
#pragma unroll 1
    for (; index + (BATCH - 1) * step < count; index += BATCH * step) {
#pragma unroll
        for (int i = 0; i < BATCH; i++) {
            find_offsets<1, RANK>(&offset, index + i * step, arguments.reduced, &arguments.members);
            admit(terms[i], element<S>(source, offset), index + i * step);
        }
#pragma unroll
        for (int i = 1; i < BATCH; i++) terms[0] = Operation::combine(terms[0], terms[i]);
        total = Operation::combine(total, terms[0]);
    }
    if constexpr (BATCH > 1) {
        auto rest = fold<Operation, S, RANK, 1>(arguments, source, index, step);
        total = Operation::combine(total, rest);
    }
    return total;
}

template <class Operation, class S>
CYGRAD_INLINE void reduce(const ReduceArguments& arguments) {
    typedef typename Operation::Accumulator Accumulator;
    Team team = arguments.team;
    int64_t group = team_group(team);
    bool present = group < arguments.kept.count;
    Accumulator total = Operation::identity();
    if (present) {
        int64_t offset;
        find_offsets<1>(&offset, group, arguments.kept, &arguments.groups);
        char* source = arguments.groups.data + offset;
        int64_t first = int64_t(blockIdx.y) * team.size + team_member(team);
        int64_t step = int64_t(gridDim.y) * team.size;
        bool flat = arguments.reduced.rank == 1;
        total = flat ? fold<Operation, S, 1, 8>(arguments, source, first, step)
                     : fold<Operation, S, 0, 4>(arguments, source, first, step);
    }
    total = combine_team<Operation>(total, team);
    if (!present || team_member(team) != 0) return;
    if (arguments.partials) {
        reinterpret_cast<Accumulator*>(arguments.partials)[group * gridDim.y + blockIdx.y] = total;
    } else {
        deliver(arguments, group, arguments.out + group * width_of(arguments.out_dtype), total);
    }
}

}  // namespace cygrad::cuda
