#include <string.h>

#include "kernels/reduce/lines.h"

namespace cygrad::cpu::lines {
namespace {

// Calls `move(element, place, at)` with the offsets into the indexed array and into the values.
template <bool BACKWARDS = false, class Move>
void for_indices(const Job& job, int64_t begin, int64_t end, const Move& move) {
    const int64_t length = job.length, step = job.inner, count = job.k;
    const int64_t* index = job.index;
    for_bundles(job, begin, end, [&](auto element, int64_t start, auto width) {
        int64_t outer = start / (length * step), at = start + outer * (count - length) * step;
        if (BACKWARDS) at += (count - 1) * step;
        for (int64_t i = 0; i < count; i++, at += BACKWARDS ? -step : step) {
            for (int64_t j = 0; j < width; j++) {
                // Read once, since another thread may be changing it.
                int64_t position = __atomic_load_n(index + at + j, __ATOMIC_RELAXED);
                if (__builtin_expect(uint64_t(position) < uint64_t(length), 1)) {
                    move(element, start + position * step + j, at + j);
                } else {
                    job.bad_index = true;
                }
            }
        }
    });
}

}  // namespace

void gather_lines(const void* context, int64_t begin, int64_t end) noexcept {
    const Job& job = *static_cast<const Job*>(context);
    for_indices(job, begin, end, [to = job.out, from = job.source](auto x, auto place, auto at) {
        static_cast<decltype(x)*>(to)[at] = static_cast<const decltype(x)*>(from)[place];
    });
}

void gather_lines_once(const void* context, int64_t begin, int64_t end) noexcept {
    const Job& job = *static_cast<const Job*>(context);
    auto take = [to = job.out, from = const_cast<void*>(job.source)](auto x, auto place, auto at) {
        auto* value = static_cast<decltype(x)*>(from) + place;
        static_cast<decltype(x)*>(to)[at] = *value;
        *value = 0;
    };
    for_indices<true>(job, begin, end, take);
}

void scatter_lines(const void* context, int64_t begin, int64_t end) noexcept {
    const Job& job = *static_cast<const Job*>(context);
    auto write = [to = job.out, from = job.source, adds = job.flag](auto x, auto place, auto at) {
        auto* target = static_cast<decltype(x)*>(to) + place;
        x = static_cast<const decltype(x)*>(from)[at];
        *target = adds ? *target + x : x;
    };
    for_indices(job, begin, end, write);
}

void check_indices(const void* context, int64_t begin, int64_t end) noexcept {
    const Job& job = *static_cast<const Job*>(context);
    const int64_t last = job.length - 1, *index = job.index;
    int64_t outside = 0;  // In its sign bit.
    for (int64_t i = begin; i < end; i++) outside |= index[i] | (last - index[i]);
    if (outside < 0) job.bad_index = true;
}

}  // namespace cygrad::cpu::lines
