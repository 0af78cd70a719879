// Triangular systems in float32 and float64, for where our own products beat those of BLAS.
#pragma once

#include <stdint.h>

namespace cygrad::cpu::layers {

// Both arrays are contiguous, and no size is zero. `upper` speaks of a matrix after transposing.
struct Systems {
    int64_t count, rows, columns;
    bool transposed, upper, unit;
    const void* matrices;
    void* values;  // The right-hand sides, and then the solutions.
};

bool suits_substitution(int64_t columns);

// It needs no GIL, and does not throw.
void substitute(int dtype, const Systems& systems);

}  // namespace cygrad::cpu::layers
