// Philox4x32-10 (Salmon and others, 2011). A thread turns one counter into 16 bytes of output.
#pragma once

#include "threads.h"

namespace cygrad::cuda {

CYGRAD_INLINE void philox(uint32_t (&words)[4], uint64_t seed, uint64_t counter) {
    uint32_t a = uint32_t(counter), b = uint32_t(counter >> 32), c = 0, d = 0;
    uint32_t low_key = uint32_t(seed), high_key = uint32_t(seed >> 32);
#pragma unroll
    for (int i = 0; i < 10; i++) {
        uint64_t first = uint64_t(0xD2511F53u) * a, second = uint64_t(0xCD9E8D57u) * c;
        a = uint32_t(second >> 32) ^ b ^ low_key;
        b = uint32_t(second);
        c = uint32_t(first >> 32) ^ d ^ high_key;
        d = uint32_t(first);
        low_key += 0x9E3779B9u;
        high_key += 0xBB67AE85u;
    }
    words[0] = a, words[1] = b, words[2] = c, words[3] = d;
}

template <class S, Distribution KIND>
CYGRAD_INLINE void random(const RandomArguments& arguments) {
    constexpr int COUNT = 16 / sizeof(S);
    uint32_t words[4];
    philox(words, arguments.seed, arguments.counter + position<1>(0));
    S values[COUNT];
#pragma unroll
    for (int i = 0; i < COUNT; i++) {
        if constexpr (COUNT == 4) {
            values[i] = S(words[i] >> 8) * 0x1p-24f;
        } else {
            uint64_t bits = uint64_t(words[2 * i + 1]) << 32 | words[2 * i];
            values[i] = KIND == BITS ? S(bits >> 1) : S(double(bits >> 11) * 0x1p-53);
        }
    }
    if constexpr (KIND == NORMAL) {
#pragma unroll
        for (int i = 0; i < COUNT; i += 2) {
            S radius = math::sqrt(-2 * math::log(1 - values[i]));
            S angle = S(2 * math::PI) * values[i + 1];
            values[i] = radius * math::cos(angle);
            values[i + 1] = radius * math::sin(angle);
        }
    }
    int64_t first = position<1>(0) * COUNT;
#pragma unroll
    for (int i = 0; i < COUNT; i++) {
        if (first + i < arguments.count) reinterpret_cast<S*>(arguments.out)[first + i] = values[i];
    }
}

}  // namespace cygrad::cuda
