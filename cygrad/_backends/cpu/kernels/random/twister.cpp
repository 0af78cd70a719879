#include "kernels/random/twister.h"

#include "kernels/work.h"

namespace cygrad::cpu::random {

void Twister::seed(uint32_t value) {
    std::lock_guard held(mutex);
    for (uint32_t i = 0; i < STATE_WORDS; i++) {
        at.words[i] = value;
        value = 1812433253 * (value ^ value >> 30) + i + 1;
    }
    at.used = STATE_WORDS, at.has_spare = false, at.spare = 0;
}

Position Twister::save() {
    std::lock_guard held(mutex);
    return at;
}

void Twister::restore(const Position& position) {
    std::lock_guard held(mutex);
    at = position;
}

void Twister::twist() {
    constexpr int AHEAD = 397, BEHIND = STATE_WORDS - AHEAD, LAST = STATE_WORDS - 1;
    vectorised([words = at.words](auto) CYGRAD_INLINE_LAMBDA {
        uint32_t* const state = words;
        auto renew = [state](int own, int after, int far) CYGRAD_INLINE_LAMBDA {
            uint32_t joined = (state[own] & 0x80000000) | (state[after] & 0x7fffffff);
            state[own] = state[far] ^ joined >> 1 ^ (-(joined & 1) & 0x9908b0df);
        };
        for (int i = 0; i < BEHIND; i++) renew(i, i + 1, i + AHEAD);
        for (int i = BEHIND; i < LAST; i++) renew(i, i + 1, i - BEHIND);
        renew(LAST, 0, AHEAD - 1);
    });
    at.used = 0;
}

void Twister::take(uint32_t* out, int64_t count) {
    while (count > 0) {
        if (at.used >= STATE_WORDS) twist();
        const int64_t part = std::min<int64_t>(count, STATE_WORDS - at.used);
        vectorised([=, words = at.words + at.used](auto) CYGRAD_INLINE_LAMBDA {
            CYGRAD_INDEPENDENT
            for (int64_t i = 0, n = part; i < n; i++) out[i] = tempered(words[i]);
        });
        at.used += uint32_t(part), out += part, count -= part;
    }
}

}  // namespace cygrad::cpu::random
