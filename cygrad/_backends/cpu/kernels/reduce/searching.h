// Binary search in the order of sorts.
#pragma once

#include "kernels/reduce/dims.h"

namespace cygrad::cpu::reducing {

// How many of the sorted elements precede the value, or with RIGHT do not follow it. It has no
// branch on the data, so the searches of neighbouring values overlap.
template <bool RIGHT, class T>
CYGRAD_INLINE int64_t insertion_point(const T* sorted, int64_t length, Key<T> value) {
    if (value != value && RIGHT) return length;
    auto search = [&](const auto& is_passed) CYGRAD_INLINE_LAMBDA {
        int64_t passed = 0;
        for (int64_t half; (half = length / 2); length -= half) {
            passed += half & -int64_t(is_passed(Key<T>(sorted[passed + half - 1])));
        }
        return passed + is_passed(Key<T>(sorted[passed]));
    };
    if (value != value) return search([](Key<T> edge) { return edge == edge; });
    return search([=](Key<T> edge) { return RIGHT ? edge <= value : edge < value; });
}

inline int64_t search_cost(int64_t length) { return 8 * (64 - __builtin_clzll(length)); }

}  // namespace cygrad::cpu::reducing
