// Softmax and its gradient. A row that fits its team's registers is read once, any other twice.
#pragma once

#include "reduce.h"

namespace cygrad::cuda {

// One thread's share of a row: `count` elements, `step` apart from `first` on.
struct RowShare {
    int64_t first, step, count;

    CYGRAD_INLINE explicit RowShare(const SoftmaxArguments& arguments) {
        Team team = arguments.team;
        int64_t group = team_group(team), inner = arguments.inner.size;
        int64_t outer = quotient(group, arguments.inner);
        int member = team_member(team);
        first = (outer * arguments.length + member) * inner + (group - outer * inner);
        step = team.size * inner;
        int64_t rounded_up = arguments.length - member + team.size - 1;
        count = group < arguments.groups ? rounded_up >> (__ffs(team.size) - 1) : 0;
    }

    // Where the last chunk starts, which is still in registers after the first pass.
    template <int CHUNK>
    CYGRAD_INLINE int64_t last_chunk() const { return count ? (count - 1) / CHUNK * CHUNK : -1; }

    template <class S, class T, int CHUNK>
    CYGRAD_INLINE void read(T (&values)[CHUNK], const char* data, int64_t start, T padding) const {
        const S* source = reinterpret_cast<const S*>(data) + first + start * step;
        int left = int(math::minimum(count - start, int64_t(CHUNK)));
        S stored[CHUNK];
#pragma unroll
        for (int i = 0; i < CHUNK; i++) stored[i] = i < left ? source[i * step] : S(padding);
#pragma unroll
        for (int i = 0; i < CHUNK; i++) values[i] = convert<T>(stored[i]);
    }

    template <class S, class T, int CHUNK>
    CYGRAD_INLINE void write(const T (&values)[CHUNK], char* data, int64_t start) const {
        S* out = reinterpret_cast<S*>(data) + first + start * step;
        int left = int(math::minimum(count - start, int64_t(CHUNK)));
#pragma unroll
        for (int i = 0; i < CHUNK; i++) {
            if (i < left) out[i * step] = convert<S>(values[i]);
        }
    }

    // Finds the row's largest value, and the sum of the exponentials about it.
    template <class S, class T, int CHUNK>
    CYGRAD_INLINE void measure(
        T (&values)[CHUNK], const SoftmaxArguments& arguments, T& peak, T& total
    ) const {
        // A finite start keeps a leading run of -inf from giving NaN.
        T own_peak = -math::Format<T>::LARGEST;
        total = 0;
        for (int64_t start = 0; start < count; start += CHUNK) {
            read<S>(values, arguments.source, start, T(-math::infinity()));
            T earlier_peak = own_peak;
#pragma unroll
            for (int i = 0; i < CHUNK; i++) own_peak = values[i] > own_peak ? values[i] : own_peak;
            total *= math::exp(earlier_peak - own_peak);
#pragma unroll
            for (int i = 0; i < CHUNK; i++) total += math::exp(values[i] - own_peak);
        }
        peak = combine_team<Extreme<T, true>>(own_peak, arguments.team);
        total = combine_team<Sum<T>>(total * math::exp(own_peak - peak), arguments.team);
    }
};

template <class S, class T, bool LOG>
CYGRAD_INLINE void softmax(const SoftmaxArguments& arguments) {
    constexpr int CHUNK = SOFTMAX_CHUNK;
    const T padding = T(-math::infinity());
    RowShare share(arguments);
    T values[CHUNK], peak, total;
    share.measure<S>(values, arguments, peak, total);
    T scale = LOG ? math::log(total) : 1 / total;
    int64_t last = share.last_chunk<CHUNK>();
    for (int64_t start = last; start >= 0; start -= CHUNK) {
        if (start != last) share.read<S>(values, arguments.source, start, padding);
#pragma unroll
        for (int i = 0; i < CHUNK; i++) {
            values[i] = LOG ? values[i] - peak - scale : math::exp(values[i] - peak) * scale;
        }
        share.write<S>(values, arguments.out, start);
    }
}

template <class S, class T, bool LOG>
CYGRAD_INLINE void softmax_backward(const SoftmaxArguments& arguments) {
    constexpr int CHUNK = SOFTMAX_CHUNK;
    RowShare share(arguments);
    T grads[CHUNK], results[CHUNK], total = 0;
    for (int64_t start = 0; start < share.count; start += CHUNK) {
        share.read<S>(grads, arguments.source, start, T(0));
        if (!LOG) share.read<S>(results, arguments.result, start, T(0));
#pragma unroll
        for (int i = 0; i < CHUNK; i++) total += LOG ? grads[i] : grads[i] * results[i];
    }
    total = combine_team<Sum<T>>(total, arguments.team);
    int64_t last = share.last_chunk<CHUNK>();
    for (int64_t start = last; start >= 0; start -= CHUNK) {
        if (start != last) share.read<S>(grads, arguments.source, start, T(0));
        if (start != last || LOG) share.read<S>(results, arguments.result, start, T(0));
#pragma unroll
        for (int i = 0; i < CHUNK; i++) {
            grads[i] = LOG ? grads[i] - math::exp(results[i]) * total
                           : results[i] * (grads[i] - total);
        }
        share.write<S>(grads, arguments.out, start);
    }
}

}  // namespace cygrad::cuda
