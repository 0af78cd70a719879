// The Cholesky factor of each matrix, and the order of its first minor that is not positive.
#include "kernels/linalg/batches.h"
#include "kernels/linalg/tiny.h"

namespace cygrad::cpu::linalg {
namespace {

template <class T>
int32_t factor_plainly(const View<T>& lower) {
    int32_t status = 0;
    for (int64_t i = 0; i < lower.rows; i++) {
        T* row = &lower(i, 0);
        RealOf<T> pivot = std::real(row[i]);
        for (int64_t j = 0; j < i; j++) {
            const T* above = &lower(j, 0);
            T rest = row[j];
            for (int64_t k = 0; k < j; k++) rest -= row[k] * conjugate(above[k]);
            row[j] = rest / std::real(above[j]);
            pivot -= std::real(row[j] * conjugate(row[j]));
        }
        row[i] = pivot > 0 ? std::sqrt(pivot) : std::isfinite(pivot) ? pivot : NAN;
        if (pivot > 0) continue;
        if (status == 0) status = int32_t(i + 1);
        if (std::isfinite(pivot)) break;  // As LAPACK does. A NaN goes on to what depends on it.
    }
    return status;
}

template <class T>
int32_t factor(const View<T>& lower, bool plain) {
    int64_t n = lower.rows;
    for (int64_t i = 0; i < n; i++) {
        std::fill_n(&lower(i, i) + 1, n - 1 - i, T());
        plain = plain || !is_finite(&lower(i, 0), i + 1);
    }
    if (plain) return factor_plainly(lower);
    lapack::Integer info;
    // To Fortran the matrix is transposed, and so is its factor.
    lapack::call<T>(lapack::POTRF, "U", n, lower.data, n, &info);
    for (int64_t i = 0; i < n && info.value() == 0; i++) {
        if (std::isnan(std::real(lower(i, i)))) return int32_t(i + 1);  // OpenBLAS lets it pass.
    }
    return int32_t(info.value());
}

Effort effort_of(const Array* matrices) {
    Sizes sizes(matrices);
    return {sizes.count, sizes.cube() / 6, is_tiny(matrices)};
}

// Transposing without conjugating reads the other triangle, and gives the transposed factor.
void lapack_cholesky(Out triangles, DenseOut statuses, In matrices, bool upper) {
    Batch in(matrices), out(triangles);
    int64_t n = lapack::counted(in.rows);
    require(in.columns == n);
    in.require_beside(triangles, matrices->dtype, {n, n});
    in.require_beside(statuses, INT32, {});
    if (tiny::suits(matrices.array, tiny::SEVERAL)) {
        return tiny::cholesky(triangles, statuses, matrices, upper);
    }
    Effort effort = effort_of(matrices.array);
    with_blas_type(matrices->dtype, [&](auto zero) {
        typedef decltype(zero) T;
        auto lower_form = [&](View<T> matrix) { return upper ? matrix.transposed() : matrix; };
        View<T> first = lower_form(out.at<T>(0));
        require(n == 1 || (first.step == 1 && first.pitch == n));
        for_each_matrix(effort, {}, [&](int64_t index, double*) {
            View<T> lower = lower_form(out.at<T>(index));
            lower.fill_from(lower_form(in.at<T>(index)));
            statuses.data<int32_t>()[index] = factor(lower, effort.plain);
        });
    });
}
CYGRAD_KERNEL(lapack_cholesky).dtypes(BLAS_DTYPES).plan([](const Launch& launch, Routine& routine) {
    return effort_of(launch.operands[2]).plan(routine);
});

}  // namespace
}  // namespace cygrad::cpu::linalg
