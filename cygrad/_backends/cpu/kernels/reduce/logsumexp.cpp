// The logarithm of a sum of exponentials, and its gradient.
#include "kernels/reduce/groups.h"

namespace cygrad::cpu::reducing {
namespace {

// Up to this, the rounding of a result moves a share by a few units in the last place.
constexpr float SMALL_RESULT = 16;

template <class T>
CYGRAD_INLINE T share_of(T term, T shift) {
    T share = math::exp(term - shift);
    return term == LOWEST<T> ? T(0) : share;
}

template <class T>
void sum_shares(const Block& block, const T* shifts, double* totals) {
    block.fold<T>(SUM, totals, CYGRAD_OF_ELEMENT { return share_of(x, shifts[g]); });
}

void logsumexp(DenseOut out, In source, Ints dims, bool) {
    Groups groups(source, dims);
    groups.require_results(out);
    groups.for_blocks(16, [&](const Block& block, auto element) {
        typedef decltype(element) T;
        const int64_t count = block.groups();
        double found[MOST_GROUPS];
        T peaks[MOST_GROUPS];
        block.fold(MAXIMUM, found);
        for (int64_t g = 0; g < count; g++) peaks[g] = fabs(found[g]) < INFINITY ? T(found[g]) : 0;
        sum_shares(block, peaks, found);
        vectorised([&](auto) CYGRAD_INLINE_LAMBDA {
            for (int64_t g = 0; g < count; g++) found[g] = math::log(T(found[g])) + peaks[g];
        });
        block.write(out, found);
    });
}
CYGRAD_KERNEL(logsumexp).dtypes(FLOATS).cost(16);

// The rounding of a large result scales all shares alike, so those are divided by their sum.
void logsumexp_backward(DenseOut out, DenseIn grad, In source, DenseIn result, Ints dims, bool) {
    Groups groups(source, dims, out.array);
    groups.require_results(grad);
    groups.require_results(result);
    groups.for_blocks(16, [&](const Block& block, auto element) {
        typedef decltype(element) T;
        T grads[MOST_GROUPS], shifts[MOST_GROUPS];
        block.read(grads, grad);
        block.read(shifts, result);
        T small = is_narrow(block.dtype) ? -1 : SMALL_RESULT;
        int coarse = 0;
        for (int64_t g = 0; g < block.groups(); g++) coarse |= std::abs(shifts[g]) > small;
        if (coarse) {
            double totals[MOST_GROUPS];
            sum_shares(block, shifts, totals);
            for (int64_t g = 0; g < block.groups(); g++) {
                if (std::abs(shifts[g]) > small && totals[g] > 0) grads[g] /= T(totals[g]);
            }
        }
        block.assign<T>(CYGRAD_OF_ELEMENT {
            T found = grads[g] * math::exp(x - shifts[g]);
            return x == LOWEST<T> ? T(0) : found;
        });
    });
}
CYGRAD_KERNEL(logsumexp_backward).plan(takes_floats_alike).cost(16);

}  // namespace
}  // namespace cygrad::cpu::reducing
