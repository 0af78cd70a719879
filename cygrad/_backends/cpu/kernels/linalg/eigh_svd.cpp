// Eigenvalues of Hermitian matrices and singular values, with their vectors if those are wanted.
// A matrix that is not finite is kept from LAPACK, which may never return, and gives NaN.
#include "kernels/linalg/batches.h"
#include "kernels/linalg/tiny.h"

namespace cygrad::cpu::linalg {
namespace {

// LAPACK's status for a NaN in the matrix of `gesdd`, which is its fourth argument.
constexpr int32_t NOT_FINITE = -4;

Effort effort_of(const Array* matrices, double cubes) {
    Sizes sizes(matrices);
    return {sizes.count, cubes * sizes.cube(), false};
}

// Vectors that are not wanted are empty, but an empty matrix goes to the decomposition.
bool plan_unless_empty(const Array* matrices, double cubes, Routine& routine) {
    return matrices && matrices->numel > 0 && effort_of(matrices, cubes).plan(routine);
}

template <class T>
void spoil(T* values, int64_t count) {
    std::fill_n(values, count, not_a_number<T>());
}

template <class T>
void diagonalise(RealOf<T>* all_values, Operand vectors, int32_t* statuses, const Batch& in) {
    typedef RealOf<T> R;
    int64_t n = in.rows, integers = lapack::counted(3 + 5.0 * n);
    // A real matrix needs as much, and LAPACK's own count of it would wrap around.
    int64_t reals = lapack::counted(1 + 6.0 * n + (vectors ? 2.0 * n * n : 0));
    auto run = [&](T* matrix, R* values, T* work, int64_t size, R* rwork, void* iwork) {
        lapack::Integer info;
        const char* job = vectors ? "V" : "N";
        if constexpr (IS_COMPLEX<T>) {
            lapack::call<T>(lapack::SYEVD, job, "L", n, matrix, n, values, work, size, rwork, reals,
                            iwork, integers, &info);
        } else {
            lapack::call<T>(lapack::SYEVD, job, "L", n, matrix, n, values, work, size, iwork,
                            integers, &info);
        }
        return int32_t(info.value());
    };
    int64_t size = lapack::workspace<T>([&](T* answer) {
        R real;
        lapack::Integer integer;
        run(answer, &real, answer, -1, &real, &integer);
    });
    Workspace workspace;
    auto work = workspace.add<T>(size), copy = workspace.add<T>(vectors ? 0 : double(n) * n);
    auto rwork = workspace.add<R>(IS_COMPLEX<T> ? reals : 0);
    auto iwork = workspace.add<lapack::Integer>(integers);
    const Batch out = vectors ? Batch(vectors) : in;
    for_each_matrix(effort_of(&in.array, 1), workspace, [&](int64_t index, double* room) {
        auto matrix = View<T>::by_columns(vectors ? out.at<T>(index).data : copy.in(room), n, n);
        R* values = all_values + index * n;
        matrix.fill_from(in.at<T>(index));
        for (int64_t j = 0; j < n; j++) {
            if (is_finite(&matrix(j, j), n - j)) continue;
            statuses[index] = 0;
            spoil(values, n);
            return spoil(matrix.data, n * n);
        }
        statuses[index] =
            run(matrix.data, values, work.in(room), size, rwork.in(room), iwork.in(room));
    });
}

// From the lower triangles.
void lapack_eigh(DenseOut values, Out bases, DenseOut statuses, In matrices, bool wanted) {
    Operand vectors{wanted ? bases.array : nullptr};
    Batch in(matrices);
    require(in.rows == in.columns);
    in.require_by_columns(vectors, in.rows, in.rows);
    in.require_beside(statuses, INT32, {});
    with_blas_type(matrices->dtype, [&](auto zero) {
        typedef decltype(zero) T;
        in.require_beside(values, DTYPE<RealOf<T>>, {in.rows});
        if (tiny::suits(matrices.array, tiny::MANY)) {
            return tiny::eigh(values, vectors, statuses, matrices);
        }
        diagonalise<T>(values.data<RealOf<T>>(), vectors, statuses.data<int32_t>(), in);
    });
}
CYGRAD_KERNEL(lapack_eigh).dtypes(BLAS_DTYPES).takes_empty().plan([](auto& launch, auto& routine) {
    return plan_unless_empty(launch.operands[3], 1, routine);
});

template <class T>
void decompose(Operand left, RealOf<T>* all_values, Operand right, int32_t* statuses,
               const Batch& in, bool full) {
    typedef RealOf<T> R;
    int64_t m = lapack::counted(in.rows), n = lapack::counted(in.columns), k = std::min(m, n);
    int64_t width = !left ? 0 : full ? m : k, height = !left ? 0 : full ? n : k;
    // LAPACK's own counts of its workspace, and its places in the vectors, would wrap around.
    lapack::counted(std::max({double(m) * width, double(n) * height, 3.0 * k + std::max(m, n)}));
    int64_t reals = lapack::counted(k * (left ? 5.0 * k + 7 : 10.0));
    if (IS_COMPLEX<T> && left) reals = std::max(reals, lapack::counted(k * (2.0 * (m + n) + 1)));
    auto run = [&](T* matrix, R* values, T* u, T* vh, T* work, int64_t size, R* rwork, void* iwork) {
        lapack::Integer info;
        const char* job = !left ? "N" : full ? "A" : "S";
        int64_t leading = std::max<int64_t>(height, 1);
        if constexpr (IS_COMPLEX<T>) {
            lapack::call<T>(lapack::GESDD, job, m, n, matrix, m, values, u, m, vh, leading, work,
                            size, rwork, iwork, &info);
        } else {
            lapack::call<T>(lapack::GESDD, job, m, n, matrix, m, values, u, m, vh, leading, work,
                            size, iwork, &info);
        }
        return int32_t(info.value());
    };
    int64_t size = lapack::workspace<T>([&](T* answer) {
        R real;
        lapack::Integer integer;
        run(answer, &real, answer, answer, answer, -1, &real, &integer);
    });
    Workspace workspace;
    auto work = workspace.add<T>(size), copy = workspace.add<T>(double(m) * n);
    auto rwork = workspace.add<R>(IS_COMPLEX<T> ? reals : 0);
    auto iwork = workspace.add<lapack::Integer>(8.0 * k);
    const Batch lefts = left ? Batch(left) : in, rights = left ? Batch(right) : in;
    for_each_matrix(effort_of(&in.array, 2), workspace, [&](int64_t index, double* room) {
        auto matrix = View<T>::by_columns(copy.in(room), m, n);
        T* u = left ? lefts.at<T>(index).data : matrix.data;
        T* vh = left ? rights.at<T>(index).data : matrix.data;
        R* values = all_values + index * k;
        matrix.fill_from(in.at<T>(index));
        if (is_finite(matrix.data, m * n)) {
            statuses[index] =
                run(matrix.data, values, u, vh, work.in(room), size, rwork.in(room), iwork.in(room));
            return;
        }
        statuses[index] = NOT_FINITE;
        spoil(u, m * width);
        spoil(values, k);
        spoil(vh, height * n);
    });
}

void lapack_svd(Out us, DenseOut values, Out vhs, DenseOut statuses, In matrices, bool wanted,
                bool full) {
    Operand left{wanted ? us.array : nullptr}, right{wanted ? vhs.array : nullptr};
    Batch in(matrices);
    int64_t m = in.rows, n = in.columns, k = std::min(m, n);
    in.require_by_columns(left, m, full ? m : k);
    in.require_by_columns(right, full ? n : k, n);
    in.require_beside(statuses, INT32, {});
    with_blas_type(matrices->dtype, [&](auto zero) {
        typedef decltype(zero) T;
        in.require_beside(values, DTYPE<RealOf<T>>, {k});
        if (tiny::suits(matrices.array, tiny::MANY)) {
            return tiny::svd(left, values, right, statuses, matrices, NOT_FINITE);
        }
        decompose<T>(left, values.data<RealOf<T>>(), right, statuses.data<int32_t>(), in, full);
    });
}
CYGRAD_KERNEL(lapack_svd).dtypes(BLAS_DTYPES).takes_empty().plan([](auto& launch, auto& routine) {
    return plan_unless_empty(launch.operands[4], 2, routine);
});

}  // namespace
}  // namespace cygrad::cpu::linalg
