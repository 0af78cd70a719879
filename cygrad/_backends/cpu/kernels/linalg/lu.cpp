// The LU factors of each matrix in one, its row swaps counted from 1, and its first zero pivot.
#include <numeric>

#include "kernels/linalg/batches.h"
#include "kernels/linalg/tiny.h"

namespace cygrad::cpu::linalg {
namespace {

// LAPACK's choice, except that the first NaN wins.
template <class T>
int64_t largest(const T* column, int64_t first, int64_t end) {
    int64_t chosen = first;
    RealOf<T> peak = -1;
    for (int64_t i = first; i < end; i++) {
        RealOf<T> size = std::abs(std::real(column[i])) + std::abs(std::imag(column[i]));
        if (std::isnan(size)) return i;
        if (size > peak) peak = size, chosen = i;
    }
    return chosen;
}

template <class T>
int32_t eliminate(const View<T>& packed, int32_t* swaps, bool pivot) {
    int64_t m = packed.rows, n = packed.columns;
    int32_t status = 0;
    for (int64_t step = 0; step < std::min(m, n); step++) {
        T* column = &packed(0, step);
        int64_t other = pivot ? largest(column, step, m) : step;
        swaps[step] = int32_t(other + 1);
        for (int64_t j = 0; j < n && other != step; j++) std::swap(packed(step, j), packed(other, j));
        const T corner = column[step];
        if (corner == T() && status == 0) status = int32_t(step + 1);
        for (int64_t i = step + 1; i < m; i++) {
            if (corner != T() || column[i] != T()) column[i] /= corner;
        }
        for (int64_t j = step + 1; j < n; j++) {
            T *target = &packed(0, j), above = target[step];
            CYGRAD_INDEPENDENT
            for (int64_t i = step + 1; i < m; i++) target[i] -= column[i] * above;
        }
    }
    return status;
}

Effort effort_of(const Array* matrices, bool pivot) {
    Sizes sizes(matrices);
    return {sizes.count, sizes.cube() / 3, !pivot || is_tiny(matrices)};
}

void lapack_lu(Out factors, DenseOut pivots, DenseOut statuses, In matrices, bool pivot) {
    Batch in(matrices), out(factors);
    int64_t m = lapack::counted(in.rows), n = lapack::counted(in.columns), k = std::min(m, n);
    if (m > INT32_MAX) fail(RUNTIME_FAILURE, "pivots of int32 cannot count %lld rows", (long long)m);
    in.require_by_columns(factors, m, n);
    in.require_beside(pivots, INT32, {k});
    in.require_beside(statuses, INT32, {});
    if (pivot && m == n && tiny::suits(matrices.array, tiny::SEVERAL)) {
        return tiny::lu(factors, pivots, statuses, matrices);
    }
    Effort effort = effort_of(matrices.array, pivot);
    Workspace workspace;
    auto chosen = workspace.add<lapack::Integer>(effort.plain ? 0 : k);
    with_blas_type(matrices->dtype, [&](auto zero) {
        typedef decltype(zero) T;
        for_each_matrix(effort, workspace, [&](int64_t index, double* room) {
            View<T> packed = out.at<T>(index);
            int32_t *swaps = pivots.data<int32_t>() + index * k;
            int32_t& status = statuses.data<int32_t>()[index];
            packed.fill_from(in.at<T>(index));
            if (effort.plain || !is_finite(packed.data, m * n)) {
                status = eliminate(packed, swaps, pivot);
                return;
            }
            lapack::Integer info;
            lapack::call<T>(lapack::GETRF, m, n, packed.data, m, chosen.in(room), &info);
            for (int64_t i = 0; i < k; i++) swaps[i] = lapack::Integer::at(chosen.in(room), i);
            status = int32_t(info.value());
        });
    });
}
CYGRAD_KERNEL(lapack_lu).dtypes(BLAS_DTYPES).plan([](const Launch& launch, Routine& routine) {
    return effort_of(launch.operands[3], launch.words[0].integer).plan(routine);
});

void row_order(DenseOut orders, DenseIn pivots, int64_t rows, bool inverse) {
    int64_t steps = pivots.size(-1), count = pivots->numel / steps;
    require(orders.size(-1) == rows && orders->dtype == INT64 && orders->numel / rows == count);
    for (int64_t index = 0; index < count; index++) {
        int64_t* order = orders.data<int64_t>() + index * rows;
        std::iota(order, order + rows, int64_t(0));
        for (int64_t done = 0; done < steps; done++) {
            int64_t step = inverse ? steps - 1 - done : done;
            int64_t other = int64_t(pivots.data<int32_t>()[index * steps + step]) - 1;
            if (steps > rows || other < 0 || other >= rows) {
                fail(RUNTIME_FAILURE, "there must be at most %lld pivots, each between 1 and %lld",
                     (long long)rows, (long long)rows);
            }
            std::swap(order[step], order[other]);
        }
    }
}
CYGRAD_KERNEL(row_order).dtypes(DTYPE_SET<INT32>);

}  // namespace
}  // namespace cygrad::cpu::linalg
