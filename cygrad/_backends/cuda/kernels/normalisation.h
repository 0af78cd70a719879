// Layer, RMS, batch, group and instance normalisation. `standardising.py` explains the layout.
// A team measures its group in one pass, in float64 and about the first element, where nothing
// overflows or cancels. It then reads the group again, mostly from cache.
#pragma once

#include "layer_parts.h"

namespace cygrad::cuda {

CYGRAD_INLINE Frame frame_of(double mean, double var, double eps) {
    double scale = 1 / math::sqrt(var + eps);
    bool tiny = scale > 0x1p60 && math::platform::fabs(mean) < 1;
    double unit = scale < 0x1p-60 ? 0x1p-64 : tiny ? 0x1p64 : 1;
    float high = float(mean * unit);
    return {float(unit), high, float(mean * unit - high), float(scale / unit)};
}

CYGRAD_INLINE float standardised(float x, const Frame& frame) {
    return (x * frame.unit - frame.high - frame.low) * frame.scale;
}

// One thread's share of a group: every `step`th pack from `first` on.
template <class Weight, int WIDTH, NormKind KIND>
struct GroupShare {
    const NormArguments& a;
    int64_t group, first, step, end, first_channel;
    bool leads;  // It writes what belongs to the whole group, or to this block's part.

    CYGRAD_INLINE explicit GroupShare(const NormArguments& a) : a(a), group(team_group(a.team)) {
        leads = group < a.count && team_member(a.team) == 0;
        end = group < a.count ? a.members : 0;
        group = math::minimum(group, a.count - 1);
        first = int64_t(blockIdx.y) * a.team.size + team_member(a.team);
        step = int64_t(gridDim.y) * a.team.size;
        first_channel = (group - quotient(group, a.groups) * a.groups.size) * a.channels.size;
    }

    CYGRAD_INLINE int64_t place(int64_t member) const {
        if (KIND != POOLED) return group * a.run.size + member;
        int64_t within = take_digit(member, a.run);
        return group * a.run.size + member * a.run_pitch + within;
    }

    CYGRAD_INLINE void parameters(
        float (&values)[WIDTH], char* data, int64_t member, float absent
    ) const {
        if (KIND == ROWS && data) {
            return load_pack<Weight>(values, data, first_channel / WIDTH + member);
        }
        int64_t plane = KIND == PLANES ? quotient(member * WIDTH, a.positions) : 0;
        float value = data ? load<float, Weight>(data, first_channel + plane) : absent;
#pragma unroll
        for (int i = 0; i < WIDTH; i++) values[i] = value;
    }

    // The sums of the whole group, or if the launch does not finish, those of this block.
    template <class T>
    CYGRAD_INLINE Pair<T> total(Pair<T> own) const {
        Pair<T>* partials = reinterpret_cast<Pair<T>*>(a.partials);
        if (!(a.phases & MEASURES)) {
            for (int i = team_member(a.team); i < int(gridDim.y); i += a.team.size) {
                own = own + partials[i * a.count + group];
            }
        }
        own = team_sums(own, a.team);
        if (!(a.phases & FINISHES) && leads) partials[blockIdx.y * a.count + group] = own;
        return own;
    }
};

constexpr int PACKS_IN_FLIGHT = 4;

template <class S, class Weight, int WIDTH, NormKind KIND>
CYGRAD_INLINE void normalise(const NormArguments& a) {
    const GroupShare<Weight, WIDTH, KIND> share(a);
    double origin = a.centred ? load<double, S>(a.x, share.place(0) * WIDTH) : 0;
    if (!math::platform::is_finite(origin)) origin = 0;
    Pair<double> sums = {0, 0};
    float x[PACKS_IN_FLIGHT][WIDTH], gains[WIDTH], shifts[WIDTH];
    // All loads of a round come first, so that they overlap.
    auto over_packs = [&](auto body) {
        for (int64_t m = share.first; m < share.end; m += PACKS_IN_FLIGHT * share.step) {
#pragma unroll
            for (int k = 0; k < PACKS_IN_FLIGHT; k++) {
                int64_t member = m + k * share.step;
                if (member < share.end) load_pack<S>(x[k], a.x, share.place(member));
            }
#pragma unroll
            for (int k = 0; k < PACKS_IN_FLIGHT; k++) {
                if (m + k * share.step < share.end) body(x[k], m + k * share.step);
            }
        }
    };
    if (a.phases & MEASURES) {
        over_packs([&](float (&values)[WIDTH], int64_t) {
#pragma unroll
            for (int i = 0; i < WIDTH; i++) {
                double distance = values[i] - origin;
                sums = sums + Pair<double>{distance, distance * distance};
            }
        });
    }
    sums = share.total(sums);
    if (!(a.phases & FINISHES)) return;
    double count = double(a.members * WIDTH), drift = a.centred ? sums.first / count : 0;
    double mean = origin + drift, var = sums.second / count - drift * drift;
    if (var < 0) var = 0;
    if (share.leads && blockIdx.y == 0) {
        store_item(a.mean, share.group, a.moment_dtype, mean);
        store_item(a.var, share.group, a.moment_dtype, var);
    }
    const Frame frame = frame_of(mean, var, a.eps);
    over_packs([&](float (&values)[WIDTH], int64_t member) {
        share.parameters(gains, a.weight, member, 1);
        share.parameters(shifts, a.bias, member, 0);
#pragma unroll
        for (int i = 0; i < WIDTH; i++) {
            values[i] = standardised(values[i], frame) * gains[i] + shifts[i];
        }
        store_pack<S>(values, a.out, share.place(member));
    });
}

CYGRAD_INLINE void store_sums(const NormArguments& a, int64_t channel, Pair<float> sums) {
    if (a.for_weight) store_item(a.for_weight, channel, a.sum_dtype, sums.first);
    if (a.for_bias) store_item(a.for_bias, channel, a.sum_dtype, sums.second);
}

// A pooled group has one weight, so its two sums are the gradients of the parameters too.
template <class S, class Weight, int WIDTH, NormKind KIND>
CYGRAD_INLINE void normalise_backward(const NormArguments& a) {
    constexpr int IN_FLIGHT = PACKS_IN_FLIGHT / 2;
    const GroupShare<Weight, WIDTH, KIND> share(a);
    const Frame frame = frame_of(
        load_item<double>(a.mean, share.group, a.moment_dtype),
        load_item<double>(a.var, share.group, a.moment_dtype), a.eps
    );
    if (a.frames && share.leads && blockIdx.y == 0) a.frames[share.group] = frame;
    if (KIND != POOLED && !a.out) return;
    float x[IN_FLIGHT][WIDTH], grads[IN_FLIGHT][WIDTH], gains[WIDTH];
    auto over_packs = [&](auto body) {
        for (int64_t m = share.first; m < share.end; m += IN_FLIGHT * share.step) {
#pragma unroll
            for (int k = 0; k < IN_FLIGHT; k++) {
                int64_t member = m + k * share.step;
                if (member >= share.end) continue;
                load_pack<S>(x[k], a.x, share.place(member));
                load_pack<S>(grads[k], a.grad, share.place(member));
            }
#pragma unroll
            for (int k = 0; k < IN_FLIGHT; k++) {
                int64_t member = m + k * share.step;
                if (member >= share.end) continue;
                share.parameters(gains, KIND == POOLED ? nullptr : a.weight, member, 1);
#pragma unroll
                for (int i = 0; i < WIDTH; i++) {
                    x[k][i] = standardised(x[k][i], frame);
                    grads[k][i] *= gains[i];
                }
                body(x[k], grads[k], member);
            }
        }
    };
    Pair<float> sums = {0, 0};
    if (a.phases & MEASURES) {
        over_packs([&](float (&standard)[WIDTH], float (&grad)[WIDTH], int64_t) {
#pragma unroll
            for (int i = 0; i < WIDTH; i++) {
                sums = sums + Pair<float>{grad[i] * standard[i], grad[i]};
            }
        });
    }
    sums = share.total(sums);
    if (!(a.phases & FINISHES)) return;
    float scale = frame.scale;
    if (KIND == POOLED) {
        if (share.leads && blockIdx.y == 0) store_sums(a, share.group, sums);
        if (!a.out) return;
        if (a.weight) scale *= load<float, Weight>(a.weight, share.group);
    }
    float count = float(a.members * WIDTH);
    float slope = sums.first / count, level = a.centred ? sums.second / count : 0;
    over_packs([&](float (&standard)[WIDTH], float (&grad)[WIDTH], int64_t member) {
#pragma unroll
        for (int i = 0; i < WIDTH; i++) {
            grad[i] = (grad[i] - standard[i] * slope - level) * scale * frame.unit;
        }
        store_pack<S>(grad, a.out, share.place(member));
    });
}

// The gradients of weight and bias, or parts of them. A team has a channel, or of rows a pack.
template <class S, int WIDTH, NormKind KIND>
CYGRAD_INLINE void sum_by_channel(const NormArguments& a) {
    constexpr int OWN = KIND == ROWS ? WIDTH : 1;
    const GroupShare<S, WIDTH, POOLED> share(a);
    const int64_t group = quotient(share.group * OWN, a.channels), channels = a.count * OWN;
    Pair<float> sums[OWN] = {};
    float x[WIDTH], grads[WIDTH];
#pragma unroll 4
    for (int64_t member = share.first; member < share.end; member += share.step) {
        load_pack<S>(x, a.x, share.place(member));
        load_pack<S>(grads, a.grad, share.place(member));
        const Frame frame = a.frames[quotient(member, a.run) * a.groups.size + group];
#pragma unroll
        for (int i = 0; i < WIDTH; i++) {
            Pair<float> terms = {grads[i] * standardised(x[i], frame), grads[i]};
            sums[i % OWN] = sums[i % OWN] + terms;
        }
    }
#pragma unroll
    for (int i = 0; i < OWN; i++) {
        Pair<float> total = team_sums(sums[i], a.team);
        if (!share.leads) continue;
        if (!a.partials) {
            store_sums(a, share.group * OWN + i, total);
            continue;
        }
        int64_t at = 2 * blockIdx.y * channels + share.group * OWN + i;
        item<float>(a.partials, at) = total.first;
        item<float>(a.partials, at + channels) = total.second;
    }
}

CYGRAD_INLINE void track_moments(const TrackArguments& a) {
    int64_t channel = position<1>(0);
    if (channel >= a.count) return;
#pragma unroll
    for (int k = 0; k < 2; k++) {
        double total = 0;
        for (int64_t sample = 0; sample < a.samples; sample++) {
            total += load_item<double>(a.moments[k], sample * a.count + channel, a.moment_dtype);
        }
        int64_t at = channel * a.steps[k];
        double kept = a.keep * load_item<double>(a.running[k], at, a.dtypes[k]);
        store_item(a.running[k], at, a.dtypes[k], kept + a.takes[k] * (total / a.samples));
    }
}

}  // namespace cygrad::cuda
