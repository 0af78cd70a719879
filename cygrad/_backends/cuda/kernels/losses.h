// Cross entropy and negative log-likelihood. Probabilities are never stored.
#pragma once

#include "indexing.h"
#include "layer_parts.h"
#include "softmax.h"

namespace cygrad::cuda {

// A sample that is ignored, or whose class is out of range, does not count.
template <class S, class T>
struct Target {
    int64_t index;
    bool counts;
    T weight;

    CYGRAD_INLINE Target(const LossArguments& a, int64_t sample) {
        index = sample < a.rows.groups ? a.targets[sample] : a.ignored;
        counts = index != a.ignored;
        if (counts && (index < 0 || index >= a.rows.length)) {
            report_index(a.faults.claim, a.faults.first, index, a.rows.length, 1);
            counts = false;
        }
        weight = !counts ? T(0) : a.weight ? load<T, S>(a.weight, index) : T(1);
    }
};

// The largest score of a row, and the sum of the exponentials about it.
template <class S, class T>
CYGRAD_INLINE Pair<T> exponentials(const RowShare& share, const SoftmaxArguments& rows) {
    T values[SOFTMAX_CHUNK], peak, total;
    share.template measure<S>(values, rows, peak, total);
    return {peak, total};
}

CYGRAD_INLINE Pair<double> sum_of_partials(const LossArguments& a) {
    Pair<double> sums = {0, 0};
    for (int64_t i = threadIdx.x; i < a.partial_count; i += blockDim.x) {
        sums = sums + reinterpret_cast<Pair<double>*>(a.partials)[i];
    }
    return team_sums(sums, whole_block());
}

template <class S>
CYGRAD_INLINE void deliver_loss(const LossArguments& a, Pair<double> sums) {
    if (threadIdx.x) return;
    item<S>(a.losses, 0) = convert<S>(a.averages ? sums.first / sums.second : sums.first);
}

template <class S, class T, bool LOGITS>
CYGRAD_INLINE void picked_loss(const LossArguments& a) {
    const int64_t sample = team_group(a.rows.team);
    const Target<S, T> target(a, sample);
    RowShare share(a.rows);
    if (!target.counts) share.count = 0;
    Pair<T> row = {0, 1};
    if (LOGITS) row = exponentials<S, T>(share, a.rows);
    const bool leads = team_member(a.rows.team) == 0;
    T loss = 0;
    if (leads && target.counts) {
        T score = load<T, S>(a.rows.source, share.first + target.index * a.rows.inner.size);
        loss = (LOGITS ? row.first - score + math::log(row.second) : -score) * target.weight;
    }
    if (a.each) {
        if (leads && sample < a.rows.groups) item<S>(a.losses, sample) = convert<S>(loss);
        return;
    }
    Pair<double> sums = team_sums(Pair<double>{loss, leads ? target.weight : 0}, whole_block());
    if (!a.partials) return deliver_loss<S>(a, sums);
    if (threadIdx.x == 0) reinterpret_cast<Pair<double>*>(a.partials)[blockIdx.x] = sums;
}

template <class S>
CYGRAD_INLINE void finish_loss(const LossArguments& a) {
    deliver_loss<S>(a, sum_of_partials(a));
}

// Of every `step`th sample from `first` on, over the block.
template <class S, class T>
CYGRAD_INLINE Pair<double> weights_from(const LossArguments& a, int64_t first, int64_t step) {
    Pair<double> sums = {0, 0};
    for (; first < a.rows.groups; first += step) sums.second += Target<S, T>(a, first).weight;
    return team_sums(sums, whole_block());
}

template <class S, class T>
CYGRAD_INLINE void sum_weights(const LossArguments& a) {
    Pair<double> sums = weights_from<S, T>(a, position<1>(0), int64_t(gridDim.x) * blockDim.x);
    if (threadIdx.x == 0) reinterpret_cast<Pair<double>*>(a.partials)[blockIdx.x] = sums;
}

template <class S, class T, bool LOGITS>
CYGRAD_INLINE void picked_loss_backward(const LossArguments& a) {
    constexpr int CHUNK = SOFTMAX_CHUNK;
    const Team team = a.rows.team;
    const int64_t sample = team_group(team);
    const Target<S, T> target(a, sample);
    const RowShare share(a.rows);
    double divisor = 1;
    if (a.averages) {
        divisor = (a.partials ? sum_of_partials(a) : weights_from<S, T>(a, threadIdx.x, blockDim.x))
                      .second;
    }
    T scale = 0, values[CHUNK];
    if (target.counts) scale = load<T, S>(a.grad, a.each ? sample : 0) * T(target.weight / divisor);
    Pair<T> row = {0, 1};
    if (LOGITS) row = exponentials<S, T>(share, a.rows);
    const T inverse = 1 / row.second;
    const bool reads = LOGITS && target.counts;
    // From the end, which is still in cache.
    for (int64_t start = share.last_chunk<CHUNK>(); start >= 0; start -= CHUNK) {
        if (reads) share.read<S>(values, a.rows.source, start, T(0));
        int64_t distance = target.index - (start * team.size + team_member(team));
#pragma unroll
        for (int i = 0; i < CHUNK; i++) {
            T probability = reads ? math::exp(values[i] - row.first) * inverse : T(0);
            bool picked = target.counts && distance == i * team.size;
            values[i] = picked ? (probability - 1) * scale : reads ? probability * scale : T(0);
        }
        share.write<S>(values, a.rows.out, start);
    }
}

}  // namespace cygrad::cuda
