// Squares each matrix as often as it asks, which undoes the scaling in a matrix exponential.
#include "kernels/linalg/batches.h"

namespace cygrad::cpu::linalg {
namespace {

// More than the exponent of any norm.
constexpr int64_t MOST_SQUARINGS = 2048;

void square_repeatedly(DenseOut powers, DenseIn matrices, DenseIn counts) {
    Batch in(matrices);
    int64_t n = in.rows, nbytes = n * n * itemsize(matrices->dtype);
    require(in.columns == n);
    powers.require_like(matrices);
    in.require_beside(counts, INT64, {});
    const int64_t* times = counts.data<int64_t>();
    auto [fewest, most] = std::minmax_element(times, times + in.count);
    int64_t everywhere = *fewest, rounds = *most;
    require(0 <= everywhere && rounds <= MOST_SQUARINGS);
    int64_t shape[] = {in.count, n, n}, strides[] = {n * n, n, 1};
    Array current{powers->data, shape, strides, powers->numel, 3, powers->dtype, true, true};
    Scratch scratch;
    Array next = scratch.like(current, current.dtype);
    memcpy(current.data, matrices->data, in.count * nbytes);
    for (int64_t done = 0; done < rounds; done++) {
        matmul(next, current, current, nullptr);
        for (int64_t index = 0; index < in.count && done >= everywhere; index++) {
            if (times[index] > done) continue;
            memcpy(next.data + index * nbytes, current.data + index * nbytes, nbytes);
        }
        std::swap(current.data, next.data);
    }
    if (current.data != powers->data) memcpy(powers->data, current.data, in.count * nbytes);
}
CYGRAD_KERNEL(square_repeatedly).dtypes(BLAS_DTYPES).plan([](const Launch& launch, Routine& routine) {
    const Array* matrices = launch.operands[1];
    routine.work = int64_t(routine.work * std::min(Sizes(matrices).rows / 8 + 1, 1e6));
    routine.multiplies = routine.work > BRIEF;
    return matrices && matmul_loops[matrices->dtype].function != nullptr;
});

}  // namespace
}  // namespace cygrad::cpu::linalg
