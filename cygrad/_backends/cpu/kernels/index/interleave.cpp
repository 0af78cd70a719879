// `stack` along a new last dim, in one pass over the result.
#include "kernels/work.h"
#include "runtime/kernel.h"
#include "runtime/tile.h"

namespace cygrad::cpu {
namespace {

template <class T, int COUNT>
void weave(Operand out, const Array* const* parts) {
    parallel_for(parts[0]->numel, 2 * out->numel, [&](int64_t begin, int64_t end) {
        vectorised([=](auto) CYGRAD_INLINE_LAMBDA {
            const T* from[COUNT];
            for (int j = 0; j < COUNT; j++) from[j] = reinterpret_cast<const T*>(parts[j]->data);
            T* const to = out.data<T>();
            CYGRAD_INDEPENDENT
            for (int64_t i = begin, stop = end; i < stop; i++) {
#pragma GCC unroll 4
                for (int j = 0; j < COUNT; j++) to[i * COUNT + j] = from[j][i];
            }
        });
    });
}

void interleave(DenseOut out, Rest<'r'> parts) {
    with_real(out->dtype, [&](auto zero) {
        typedef decltype(zero) T;
        auto run = parts.count == 2 ? weave<T, 2> : parts.count == 3 ? weave<T, 3> : weave<T, 4>;
        run(out, parts.arrays);
    });
}
CYGRAD_KERNEL(interleave).dtypes(REALS).cost(1).plan([](const Launch& launch, Routine&) {
    const Array& out = *launch.operands[0];
    const int count = launch.count - 1;
    auto fits = [&](const Array* part) {
        return part->contiguous && part->dtype == out.dtype && part->numel * count == out.numel;
    };
    return 2 <= count && count <= 4 &&
           std::all_of(launch.operands + 1, launch.operands + launch.count, fits);
});

}  // namespace
}  // namespace cygrad::cpu
