// What the host hands to the kernel of a chain.
#pragma once

#include "arguments.h"

namespace cygrad::cuda {

constexpr int MOST_CHAIN_WORDS = 470;  // With the rest, the 4 KB that a kernel's arguments may have.
constexpr int MOST_ARRIVALS = 4096;
constexpr int PARTIAL_BYTES = 16;

// An address, a stride, a divisor or part of a host scalar. The kernel's text says which is where.
union ChainWord {
    char* data;
    int64_t integer;
    double real;
};

// Dims are kept, or summed over by every total. Along the innermost of all, a step is one pack.
template <int WORDS>
struct ChainArguments {
    Team team;
    Extent kept, reduced;
    char* partials;  // Where the blocks that share a group leave their sums.
    unsigned* arrivals;  // How many of those have; zero between launches.
    ChainWord words[WORDS];  // The first is zero.
};

}  // namespace cygrad::cuda
