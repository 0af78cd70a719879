// Many strided copies in one launch, and arithmetic progressions.
#pragma once

#include "layer_parts.h"

namespace cygrad::cuda {

template <class Word, int RANK, int CAPACITY>
CYGRAD_INLINE void copy_pieces(const CopyArguments<RANK, CAPACITY>& a) {
    constexpr int TURNS = COPIED_PER_THREAD;
    const int own = owner_of_block(int(a.count), [&](int i) { return a.pieces[i].first_block; });
    const Piece<RANK>& piece = a.pieces[own];
    Word words[TURNS];
    int64_t targets[TURNS];
    bool present[TURNS];
#pragma unroll
    for (int turn = 0; turn < TURNS; turn++) {
        unsigned index = ((blockIdx.x - piece.first_block) * TURNS + turn) * THREADS + threadIdx.x;
        int64_t source = targets[turn] = 0;
#pragma unroll
        for (int dim = 0; dim < RANK; dim++) {
            unsigned coordinate = dim == RANK - 1 ? index : index % piece.sizes[dim];
            if (dim < RANK - 1) index /= piece.sizes[dim];
            source += int64_t(coordinate) * piece.from_steps[dim];
            targets[turn] += int64_t(coordinate) * piece.to_steps[dim];
        }
        present[turn] = index < piece.sizes[RANK - 1];
        if (present[turn]) words[turn] = item<Word>(piece.from, source);
    }
#pragma unroll
    for (int turn = 0; turn < TURNS; turn++) {
        if (present[turn]) item<Word>(piece.to, targets[turn]) = words[turn];
    }
}

CYGRAD_INLINE void count_integers(const CountArguments& a) {
    int64_t at = position<1>(0);
    if (at < a.count) item<uint64_t>(a.out, at) = a.integers[0] + uint64_t(at) * a.integers[1];
}

CYGRAD_INLINE void count_reals(const CountArguments& a) {
    int64_t at = position<1>(0);
    if (at >= a.count) return;
#if defined(__CUDACC__)
    double distance = __dmul_rn(double(at), a.reals[1]);  // Rounded by itself, as on the CPU.
#else
    double distance = double(at) * a.reals[1];
#endif
    item<double>(a.out, at) = a.has_last && at == a.count - 1 ? a.reals[2] : a.reals[0] + distance;
}

}  // namespace cygrad::cuda
