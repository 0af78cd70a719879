// Recurrent cells; `recurrence.py` explains the terms. `blockIdx.x` is the sequence. With a
// `CAPACITY` of 1 a launch is one step, and cuBLAS multiplies by the weight. Otherwise a block does
// that too, and takes its sequence through many steps.
#pragma once

#include "layer_parts.h"

namespace cygrad::cuda {

template <class T>
CYGRAD_INLINE T logistic(T x) {
    return 1 / (1 + math::exp(-x));
}

template <class T>
CYGRAD_INLINE T* state_at(const Sequence& s, int which, int64_t row) {
    return &item<T>(s.states, (which * s.rows + row) * s.hidden);
}

template <class T, int WHICH>
CYGRAD_INLINE const T* state_before(const Sequence& s, TimeStep time) {
    if (int(blockIdx.x) >= time.earlier_rows) {
        return &item<T>(s.first[WHICH], blockIdx.x * s.hidden);
    }
    return state_at<T>(s, WHICH, time.earlier_start + blockIdx.x);
}

// A block that multiplies gets the transposed weight, which its threads read side by side.
template <class T, Cell CELL, int CAPACITY>
CYGRAD_INLINE void advance_cells(const RecurrenceArguments<CAPACITY>& a) {
    constexpr int GATES = gates_of(CELL), KEPT = GATES > 1 ? 4 : 1;
    const Sequence& s = a.sequence;
    const int64_t hidden = s.hidden, width = GATES * hidden;
    for (int step = 0; step < s.steps; step++) {
        const TimeStep time = a.times[CAPACITY > 1 ? step : 0];
        if (int(blockIdx.x) >= time.rows) continue;
        const int64_t row = time.start + blockIdx.x;
        const T* old_h = state_before<T, 0>(s, time);
        int64_t unit = blockIdx.y * blockDim.x + threadIdx.x;
        for (; unit < hidden; unit += gridDim.y * blockDim.x) {
            T driven[GATES], recalled[GATES] = {}, kept[4], h;
            if (CAPACITY > 1) {
#pragma unroll 8
                for (int k = 0; k < hidden; k++) {
#pragma unroll
                    for (int g = 0; g < GATES; g++) {
                        recalled[g] += old_h[k] * item<T>(s.weight, k * width + g * hidden + unit);
                    }
                }
            }
#pragma unroll
            for (int g = 0; g < GATES; g++) {
                const int64_t at = g * hidden + unit;
                if (CAPACITY == 1) recalled[g] = item<T>(s.recalled, blockIdx.x * width + at);
                if (s.bias) recalled[g] += item<T>(s.bias, at);
                driven[g] = item<T>(s.driven, row * width + at);
                kept[g] = driven[g] + recalled[g];
            }
            if constexpr (CELL == LSTM_CELL) {
                T write = kept[0] = logistic(kept[0]), keep = kept[1] = logistic(kept[1]);
                T candidate = kept[2] = math::tanh(kept[2]), read = kept[3] = logistic(kept[3]);
                T c = state_before<T, 1>(s, time)[unit] * keep + write * candidate;
                state_at<T>(s, 1, row)[unit] = c;
                h = math::tanh(c) * read;
            } else if constexpr (CELL == GRU_CELL) {
                T reset = kept[0] = logistic(kept[0]), update = kept[1] = logistic(kept[1]);
                T candidate = kept[3] = math::tanh(driven[2] + recalled[2] * reset);
                kept[2] = recalled[2];
                h = candidate + (old_h[unit] - candidate) * update;
            } else {
                h = kept[0] = CELL == TANH_CELL ? math::tanh(kept[0]) : kept[0] < 0 ? 0 : kept[0];
            }
            state_at<T>(s, 0, row)[unit] = h;
#pragma unroll
            for (int g = 0; g < KEPT; g++) {
                item<T>(s.gates, (row * KEPT + g) * hidden + unit) = kept[g];
            }
        }
        if (CAPACITY > 1) __syncthreads();
    }
}

// `carried` comes with what later steps gave the states, and leaves with what reaches those before.
// Only in a GRU does `recalled` differ from `driven`.
template <class T, Cell CELL, int CAPACITY>
CYGRAD_INLINE void differentiate_cells(const RecurrenceArguments<CAPACITY>& a) {
    constexpr int GATES = gates_of(CELL), KEPT = GATES > 1 ? 4 : 1;
    const Sequence& s = a.sequence;
    const int64_t hidden = s.hidden, width = GATES * hidden;
    const int64_t first_unit = blockIdx.y * blockDim.x + threadIdx.x,
                  units = gridDim.y * blockDim.x;
    T* carried_h = &item<T>(s.carried[0], blockIdx.x * hidden);
    for (int step = 0; step < s.steps; step++) {
        const TimeStep time = a.times[CAPACITY > 1 ? step : 0];
        if (int(blockIdx.x) >= time.rows) continue;
        const int64_t row = time.start + blockIdx.x;
        const bool continues = int(blockIdx.x) < time.later_rows;
        T* for_recalled = &item<T>(s.recalled, row * width);
        for (int64_t unit = first_unit; unit < hidden; unit += units) {
            T kept[KEPT], slopes[GATES], passed = 0;
#pragma unroll
            for (int g = 0; g < KEPT; g++) {
                kept[g] = item<T>(s.gates, (row * KEPT + g) * hidden + unit);
            }
            T for_h = item<T>(s.grad, row * hidden + unit) + (continues ? carried_h[unit] : 0);
            if constexpr (CELL == LSTM_CELL) {
                T write = kept[0], keep = kept[1], candidate = kept[2], read = kept[3];
                T squashed = math::tanh(state_at<T>(s, 1, row)[unit]);
                T& carried_c = item<T>(s.carried[1], blockIdx.x * hidden + unit);
                T for_c = item<T>(s.grad, (s.rows + row) * hidden + unit) +
                          (continues ? carried_c : 0) + for_h * read * (1 - squashed * squashed);
                slopes[0] = for_c * candidate * write * (1 - write);
                slopes[1] = for_c * state_before<T, 1>(s, time)[unit] * keep * (1 - keep);
                slopes[2] = for_c * write * (1 - candidate * candidate);
                slopes[3] = for_h * squashed * read * (1 - read);
                carried_c = for_c * keep;
            } else if constexpr (CELL == GRU_CELL) {
                T reset = kept[0], update = kept[1], recalled = kept[2], candidate = kept[3];
                T change = state_before<T, 0>(s, time)[unit] - candidate;
                slopes[2] = for_h * (1 - update) * (1 - candidate * candidate);
                for_recalled[unit] = slopes[0] = slopes[2] * recalled * reset * (1 - reset);
                for_recalled[hidden + unit] = slopes[1] = for_h * change * update * (1 - update);
                for_recalled[2 * hidden + unit] = slopes[2] * reset;
                passed = for_h * update;
            } else {
                slopes[0] = CELL == TANH_CELL ? for_h * (1 - kept[0] * kept[0])
                            : kept[0] <= 0    ? 0
                                              : for_h;
            }
#pragma unroll
            for (int g = 0; g < GATES; g++) {
                item<T>(s.driven, row * width + g * hidden + unit) = slopes[g];
            }
            carried_h[unit] = passed;
        }
        if (CAPACITY == 1) return;
        __syncthreads();
        for (int64_t unit = first_unit; unit < hidden; unit += units) {
            T total = 0;
#pragma unroll 16
            for (int k = 0; k < width; k++) {
                total += for_recalled[k] * item<T>(s.weight, k * hidden + unit);
            }
            carried_h[unit] += total;
        }
    }
}

}  // namespace cygrad::cuda
