// What lies between the products of attention: masks, softmax, dropout, and their gradients.
#pragma once

#include "layer_parts.h"

namespace cygrad::cuda {

// SplitMix64 (Steele and others, 2014), as `attention.py` has it in operators.
CYGRAD_INLINE int64_t draw_at(uint64_t seed, uint64_t place) {
    uint64_t bits = seed + place * 0x9e3779b97f4a7c15ull;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9ull;
    return int64_t((bits ^ bits >> 27) * 0x94d049bb133111ebull);
}

// Turns each row of scores into weights, and going backward each row of the weights' gradients into
// those of the scores. Both are written over their own rows, in the dtype `S` that the next
// products take. `Mask` is Bool if there is none. A row that fits its team's registers is read
// once.
template <class S, class T, class Mask, bool BACKWARD>
CYGRAD_INLINE void weigh_scores(const AttentionArguments& a) {
    constexpr int WIDTH = SCORE_PACK, TURNS = SCORE_TURNS;
    const T hidden = T(-math::infinity());
    const Team team = a.team;
    const bool present = team_group(team) < a.rows;
    const int64_t row = present ? team_group(team) : 0;
    int64_t head = row;
    const int64_t query = a.first_query + take_digit(head, a.queries);
    const int64_t line = (a.first_head + head) * a.all_queries + query;
    const int64_t seen = !present ? 0 : a.causal ? math::minimum(query + 1, a.keys) : a.keys;
    char* scores = a.scores + row * a.pitch * sizeof(T);
    char* slopes = BACKWARD ? a.slopes + row * a.pitch * sizeof(T) : nullptr;
    int64_t mask_offset = 0;
    if constexpr (dtype_of<Mask> != BOOL) {
        find_offsets<1>(&mask_offset, line, a.mask_extent, &a.mask);
    }
    const uint64_t seed = a.seed ? *a.seed : 0;
    auto drops = [&](int64_t key) { return draw_at(seed, line * a.all_keys + key) < a.threshold; };
    const T boost = T(a.boost), lift = T(a.lift);

    T values[TURNS][WIDTH], grads[TURNS][WIDTH];
    auto pack_at = [&](int64_t start, int turn) {
        return start + turn * team.size + team_member(team);
    };
    auto read = [&](int64_t start) {
#pragma unroll
        for (int turn = 0; turn < TURNS; turn++) {
            if (pack_at(start, turn) * WIDTH >= seen) continue;
            load_pack<T>(values[turn], scores, pack_at(start, turn));
            if (BACKWARD) load_pack<T>(grads[turn], slopes, pack_at(start, turn));
        }
#pragma unroll
        for (int k = 0; k < TURNS * WIDTH; k++) {
            T &value = values[k / WIDTH][k % WIDTH], &grad = grads[k / WIDTH][k % WIDTH];
            int64_t key = pack_at(start, k / WIDTH) * WIDTH + k % WIDTH;
            if (key >= seen) {
                value = hidden, grad = 0;
                continue;
            }
            if constexpr (dtype_of<Mask> != BOOL) {
                value += load<T, Mask>(a.mask.data + mask_offset, key * a.mask_step);
            }
            if (BACKWARD && a.seed) grad *= drops(key) ? 0 : boost;
        }
    };

    const int64_t packs = (a.keys + WIDTH - 1) / WIDTH, chunk = TURNS * team.size;
    T own_peak = -math::Format<T>::LARGEST;  // Finite, so that hidden scores give no NaN.
    Pair<T> sums = {0, 0};
    for (int64_t start = 0; start < packs; start += chunk) {
        read(start);
        T earlier_peak = own_peak;
#pragma unroll
        for (int k = 0; k < TURNS * WIDTH; k++) {
            if (values[k / WIDTH][k % WIDTH] > own_peak) own_peak = values[k / WIDTH][k % WIDTH];
        }
        T fade = math::exp(earlier_peak - own_peak);
        sums = {sums.first * fade, sums.second * fade};
#pragma unroll
        for (int k = 0; k < TURNS * WIDTH; k++) {
            T& value = values[k / WIDTH][k % WIDTH];
            value = math::exp(value - own_peak);
            sums = sums + Pair<T>{value, BACKWARD ? value * grads[k / WIDTH][k % WIDTH] : T(0)};
        }
    }
    const T peak = combine_team<Extreme<T, true>>(own_peak, team),
            fade = math::exp(own_peak - peak);
    sums = team_sums(Pair<T>{sums.first * fade, sums.second * fade}, team);
    const T inverse = sums.first == 0 ? T(0) : 1 / sums.first;  // It may look nowhere.
    const T level = sums.second * inverse;
    const bool is_held = packs <= chunk;

    for (int64_t start = 0; start < packs; start += chunk) {
        if (!is_held) read(start);
        // Narrower results land on what other threads of the team have to read first.
        if (sizeof(S) < sizeof(T)) __syncthreads();
#pragma unroll
        for (int turn = 0; turn < TURNS; turn++) {
            int64_t pack = pack_at(start, turn);
            if (!present || pack >= packs) continue;
#pragma unroll
            for (int i = 0; i < WIDTH; i++) {
                T& value = values[turn][i];
                value = (is_held ? value * fade : math::exp(value - peak)) * inverse;
                if (BACKWARD) grads[turn][i] = value * (grads[turn][i] - level);
                value *= a.seed && drops(pack * WIDTH + i) ? 0 : lift;
            }
            store_pack<S>(values[turn], scores, pack);
            if (BACKWARD) store_pack<S>(grads[turn], slopes, pack);
        }
    }
}

}  // namespace cygrad::cuda
