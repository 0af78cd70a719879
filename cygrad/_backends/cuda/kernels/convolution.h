// Convolution: to columns and back for cuBLAS, and directly where groups have few channels.
#pragma once

#include "windows.h"

namespace cygrad::cuda {

// A thread for each channel and column.
template <class S>
CYGRAD_INLINE void to_columns(const ColumnArguments& a) {
    int64_t channel = position<1>(0);
    if (channel >= a.count) return;
    int64_t column = take_digit(channel, a.width), sample = a.first + column;
    Place place = take_place(sample, a.volume);
    S* __restrict__ out =
        &item<S>(a.columns, channel * volume_of(a.window.kernel) * a.pitch + column);
    const S* __restrict__ image = &item<S>(a.image.data, 0);
    over_taps<false, true>(a.window, place, [&](int tap, Place from, bool exists) {
        out[tap * a.pitch] = exists ? image[offset_in(a.image, sample, channel, from)] : S(0);
    });
}

// A thread for each channel and element of the image, which gathers all that belongs there.
template <class S, class T>
CYGRAD_INLINE void from_columns(const ColumnArguments& a) {
    int64_t channel = position<1>(0);
    if (channel >= a.count) return;
    int64_t sample = a.first + take_digit(channel, a.width);
    Place place = take_place(sample, a.volume);
    int64_t first = channel * volume_of(a.window.kernel) * a.pitch +
                    sample * volume_of(a.window.counts) - a.first_column;
    T total = 0;
    over_taps<true, false>(a.window, place, [&](int tap, Place window, bool) {
        total += item<T>(a.columns, first + tap * a.pitch + flat(window, a.window.counts));
    });
    if (a.bias) total += load<T, S>(a.bias, channel);
    item<S>(a.image.data, offset_in(a.image, sample, channel, place)) = convert<S>(total);
}

// A thread for each result. `image` is what it reads: if `TRANSPOSED`, the output.
template <class S, class T, bool TRANSPOSED>
CYGRAD_INLINE void convolve_directly(const DirectArguments& a) {
    const int64_t at = position<1>(0), taps = volume_of(a.window.kernel);
    if (at >= a.count) return;
    int64_t sample = at;
    const Place place = take_place(sample, a.volume);
    const int64_t channel = take_digit(sample, a.channels);
    int64_t group = channel;
    const int64_t within = take_digit(group, a.own_in_group);
    T total = 0;
    for (int64_t i = 0; i < a.others_in_group; i++) {
        int64_t other = group * a.others_in_group + i;
        int64_t filter =
            TRANSPOSED ? other * a.own_in_group.size + within : channel * a.others_in_group + i;
        const S* weights = &item<S>(a.weight, filter * taps);
        over_taps<TRANSPOSED, false>(a.window, place, [&](int tap, Place from, bool) {
            T value = load<T, S>(a.image.data, offset_in(a.image, sample, other, from));
            total += value * convert<T>(weights[tap]);
        });
    }
    if (a.bias) total += load<T, S>(a.bias, channel);
    item<S>(a.out, at) = convert<S>(total);
}

// A team for each stretch of a row of the kernel. It leaves (splits, weights) partial sums.
template <class S, class T>
CYGRAD_INLINE void correlate_directly(const DirectArguments& a) {
    constexpr int TAPS = TAPS_PER_THREAD;
    const Window& window = a.window;
    const bool present = team_group(a.team) < a.count;
    const int stretches = (window.kernel[2] + TAPS - 1) / TAPS;
    const int64_t row = team_group(a.team) / stretches;
    const int first_tap = int(team_group(a.team) % stretches) * TAPS;
    const int j = int(row % window.kernel[1]), i = int(row / window.kernel[1] % window.kernel[0]);
    const int64_t pair = row / window.kernel[1] / window.kernel[0],
                  filter = pair / a.others_in_group;
    const int64_t channel =
        quotient(filter, a.own_in_group) * a.others_in_group + pair % a.others_in_group;
    const int taps = window.kernel[2] - first_tap;
    T totals[TAPS] = {};
    int64_t member = int64_t(blockIdx.y) * a.team.size + team_member(a.team);
    for (; present && member < a.members; member += int64_t(gridDim.y) * a.team.size) {
        int64_t sample = member;
        const Place place = take_place(sample, a.volume);
        int z = across<false>(window, 0, place.at[0], i),
            y = across<false>(window, 1, place.at[1], j);
        if ((z | y) < 0) continue;
        T grad = load<T, S>(a.output.data, offset_in(a.output, sample, filter, place));
        int64_t line = offset_in(a.image, sample, channel, Place{{z, y, 0}});
#pragma unroll
        for (int k = 0; k < TAPS; k++) {
            int x = k < taps ? across<false>(window, 2, place.at[2], first_tap + k) : -1;
            if (x >= 0) totals[k] += grad * load<T, S>(a.image.data, line + x * a.image.steps[4]);
        }
    }
    const int64_t first = (blockIdx.y * (a.count / stretches) + row) * window.kernel[2] + first_tap;
#pragma unroll
    for (int k = 0; k < TAPS; k++) {
        if (k >= window.kernel[2]) break;
        T total = combine_team<Sum<T>>(totals[k], a.team);
        if (present && k < taps && team_member(a.team) == 0) item<T>(a.out, first + k) = total;
    }
}

}  // namespace cygrad::cuda
