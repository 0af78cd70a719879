// What follows from a factorisation in one pass: determinants, their gradients, and failures.
#include "kernels/linalg/batches.h"
#include "kernels/linalg/lanes.h"

namespace cygrad::cpu::linalg {
namespace {

// A product of any size, as a fraction and a power of two.
struct Product {
    double fraction = 1;
    int64_t exponent = 0;

    static bool is_moderate(double x) { return std::abs(x) > 1e-150 && std::abs(x) < 1e150; }

    double reduced(double x) {
        if (is_moderate(x) || !std::isfinite(x)) return x;
        int power;
        x = std::frexp(x, &power);
        return exponent += power, x;
    }

    void multiply(double factor) { fraction = reduced(fraction * reduced(factor)); }
};

void slogdet_factored(DenseOut signs, DenseOut logs, In, In factors, DenseIn pivots) {
    const Batch batch(factors);
    const int64_t n = batch.rows;
    require(batch.columns == n && n <= INT32_MAX);
    batch.require_beside(signs, factors->dtype, {}), batch.require_beside(logs, factors->dtype, {});
    batch.require_beside(pivots, INT32, {n});
    const tiny::Stack stack(factors);
    with_real(factors->dtype, [&](auto zero) {
        typedef decltype(zero) T;
        parallel_for(batch.count, batch.count * (8 * n + 32), [&](int64_t index, int64_t end) {
            for (; index < end; index++) {
                const T* diagonal = stack.at<T>(index);
                const int32_t* swaps = pivots.data<int32_t>() + index * n;
                Product product;
                int swapped = 0;
                for (int64_t i = 0; i < n; i++) {
                    product.multiply(diagonal[i * (stack.pitch + stack.step)]);
                    swapped ^= swaps[i] != i + 1;
                }
                const double value = product.fraction, size = std::abs(value);
                signs.data<T>()[index] =
                    T(size > 0 ? std::copysign(1, value) * (1 - 2 * swapped) : size);
                logs.data<T>()[index] = T(std::log(size) + double(product.exponent) * math::LN_2);
            }
        });
    });
}
CYGRAD_KERNEL(slogdet_factored).dtypes(REALS).cost(2);

// Up to three rows, cofactors are as accurate as any method, at any rank.
template <int N, class T>
void write_adjugate(T* out, const T* matrix, int64_t pitch, int64_t step) {
    double a[3][3] = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}, zero = 0;  // NaN unless all are finite.
#pragma GCC unroll 9
    for (int i = 0; i < N * N; i++)
        zero += 0 * (a[i / N][i % N] = matrix[i / N * pitch + i % N * step]);
#pragma GCC unroll 9
    for (int i = 0; i < N * N; i++) {
        const int p = (i % N + 1) % 3, q = (i % N + 2) % 3, r = (i / N + 1) % 3, s = (i / N + 2) % 3;
        out[i] = T(a[p][r] * a[q][s] - a[p][s] * a[q][r] + zero);
    }
}

void tiny_adjugate(DenseOut out, In matrices) {
    out.require_like(matrices);
    const tiny::Stack stack(matrices);
    const int n = stack.rows;
    with_real(matrices->dtype, [&](auto zero) {
        typedef decltype(zero) T;
        auto write = n == 1   ? write_adjugate<1, T>
                     : n == 2 ? write_adjugate<2, T>
                              : write_adjugate<3, T>;
        parallel_for(stack.count, 8 * out->numel, [&](int64_t index, int64_t end) {
            for (; index < end; index++) {
                write(out.data<T>() + index * n * n, stack.at<T>(index), stack.pitch, stack.step);
            }
        });
    });
}
CYGRAD_KERNEL(tiny_adjugate).plan([](const Launch& launch, Routine&) {
    Sizes sizes(launch.operands[1]);
    return tiny::suits(launch.operands[1], 1) && sizes.rows == sizes.columns && sizes.rows <= 3;
});

// It tells the caller the place and the value of the first that is negative, or else not zero.
void check_statuses(DenseIn statuses) {
    const int32_t *first = statuses.data<int32_t>(), *end = first + statuses->numel;
    int32_t all = 0;
    for (const int32_t* each = first; each < end; each++) all |= *each;
    auto found =
        all ? std::find_if(first, end, [=](int32_t x) { return all < 0 ? x < 0 : x != 0; }) : end;
    if (found != end) fail(CALLERS_FAILURE, "%lld %d", static_cast<long long>(found - first), *found);
}
CYGRAD_KERNEL(check_statuses).dtypes(DTYPE_SET<INT32>).cost(1);

}  // namespace
}  // namespace cygrad::cpu::linalg
