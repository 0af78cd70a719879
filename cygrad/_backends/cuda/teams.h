// How many threads share each group of elements, and how many blocks.
#pragma once

#include <algorithm>

#include "walk.h"

namespace cygrad::cuda {

constexpr int64_t WARP = 32;
constexpr int64_t SECTOR = 8;  // The floats in the smallest piece of memory that a GPU fetches.
constexpr int64_t BUSY_THREADS = 1 << 18;  // About as many as a large GPU holds at once.
constexpr int64_t FEW_THREADS = 1 << 14;

struct Grid {
    Team team;
    int threads;
    int64_t blocks;
};

// Chooses teams so that neighbouring threads read neighbouring memory. `abreast` is 1 if a group's
// own elements are closest, and otherwise how many groups are.
inline Grid arrange(int64_t groups, int64_t length, int64_t abreast, int share) {
    int64_t size = 1, most = THREADS, wanted = FEW_THREADS;
    if (abreast == 1) {
        size = power_of_two(std::max(ceil_divide(length, share), std::min(length / 4, SECTOR)));
        size = std::min(size, most);
    } else {
        most /= power_of_two(std::min(abreast, WARP));
        wanted = BUSY_THREADS;
    }
    while (size < most && 2 * size <= length && groups * size < wanted) size *= 2;
    int threads = block_size(groups * size), teams = threads / int(size);
    return {{int(size), abreast == 1 ? 1 : teams}, threads, ceil_divide(groups, teams)};
}

// Blocks for each group: enough to keep the GPU busy, while every thread has `share` elements.
inline int splits_for(const Grid& grid, int64_t length, int share, int64_t most) {
    int64_t wanted = ceil_divide(2 * BUSY_THREADS, grid.blocks * grid.threads);
    return int(std::max<int64_t>(1, std::min({wanted, length / grid.team.size / share, most})));
}

}  // namespace cygrad::cuda
