// Triangular systems, and those whose matrix has LU factors. Solutions are laid out by rows.
#include "kernels/linalg/batches.h"
#include "kernels/linalg/substitution.h"
#include "kernels/linalg/tiny.h"

namespace cygrad::cpu::linalg {
namespace {

enum Method { PLAIN, HALVING, BLAS };

Method method_for(const Array* rhs) {
    Sizes sizes(rhs);
    bool real = rhs && REALS >> rhs->dtype & 1;
    if (sizes.rows * sizes.rows * parts_of(sizes.columns, 2) <= (real ? 256 : 64)) return PLAIN;
    if (real && has_blas() && suits_substitution(sizes.columns)) return HALVING;
    return BLAS;
}

template <class T>
void substitute_plainly(const View<T>& matrix, const View<T>& values, bool upper, bool unit) {
    int64_t n = values.rows, count = values.columns;
    for (int64_t done = 0; done < n; done++) {
        int64_t row = upper ? n - 1 - done : done;
        T* own = &values(row, 0);
        for (int64_t i = 0; i < done; i++) {
            int64_t known = upper ? n - 1 - i : i;
            const T factor = matrix(row, known), *solved = &values(known, 0);
            CYGRAD_INDEPENDENT
            for (int64_t j = 0; j < count; j++) own[j] -= factor * solved[j];
        }
        if (unit) continue;
        const T pivot = matrix(row, row);
        for (int64_t j = 0; j < count; j++) own[j] /= pivot;
    }
}

// To Fortran the values are transposed, so the matrix stands on their right.
template <class T>
void substitute_by_blas(const View<T>& matrix, const View<T>& values, bool upper, bool unit) {
    bool flipped = matrix.is_by_rows();
    int64_t n = values.rows, leading = flipped ? matrix.pitch : matrix.step;
    const char *triangle = upper != flipped ? "U" : "L", *diagonal = unit ? "U" : "N";
    const T one = 1;
    SerialBlas held(SCIPY_BLAS);
    if (values.columns == 1) {
        lapack::call<T>(lapack::TRSV, triangle, flipped ? "T" : "N", diagonal, n, matrix.data,
                        leading, values.data, values.pitch);
    } else {
        lapack::call<T>(lapack::TRSM, "R", triangle, flipped ? "N" : "T", diagonal, values.columns,
                        n, &one, matrix.data, leading, values.data, values.pitch);
    }
}

template <class T>
void substitute(Method method, const View<T>& matrix, const View<T>& values, bool upper, bool unit) {
    if (method == PLAIN) return substitute_plainly(matrix, values, upper, unit);
    if (method == BLAS) return substitute_by_blas(matrix, values, upper, unit);
    if constexpr (!IS_COMPLEX<T>) {
        substitute_by_halves<T>({matrix.data, matrix.pitch, matrix.step}, values.data, values.pitch,
                                values.rows, values.columns, upper, unit);
    }
}

template <class T, class Test>
bool holds_for_lines(const View<T>& matrix, const Test& test) {
    View<T> lines = matrix.is_by_rows() ? matrix : matrix.transposed();
    if (lines.pitch == lines.columns) return test(lines.data, lines.rows * lines.columns);
    for (int64_t i = 0; i < lines.rows; i++) {
        if (!test(&lines(i, 0), lines.columns)) return false;
    }
    return true;
}

// Only a zero in BLAS's solution can hide a NaN or an infinity of the matrix.
template <class T>
bool is_trusted(const View<T>& solution, const View<T>& matrix) {
    auto has_no_zero = [](const T* line, int64_t n) {
        return std::find(line, line + n, T()) == line + n;
    };
    return holds_for_lines(solution, is_finite<T>) &&
           (holds_for_lines(solution, has_no_zero) || holds_for_lines(matrix, is_finite<T>));
}

Effort effort_of(const Array* rhs) {
    Sizes sizes(rhs);
    Method method = method_for(rhs);
    return {sizes.count, sizes.rows * (sizes.rows / 2 + 8) * sizes.columns, method != BLAS};
}

bool plan_solve(const Array* rhs, Routine& routine) {
    effort_of(rhs).plan(routine);
    routine.multiplies = method_for(rhs) != PLAIN;
    return true;
}

// Calls `solve(method, index, matrix, values)` on some columns of one system at a time, whose
// values are then the right-hand sides. Threads share the columns if the systems are too few.
template <class T, class Solve>
void solve_all(Operand solutions, Operand matrices, Operand rhs, const Solve& solve) {
    Batch systems(matrices), in(rhs);
    int64_t n = lapack::counted(in.rows), k = lapack::counted(in.columns);
    solutions.require_like(rhs);
    in.require_beside(matrices, rhs->dtype, {n, n});
    Method method = method_for(rhs.array);
    auto suits = [](View<T> each) { return each.is_by_rows() && lapack::fits(each.pitch); };
    bool packs = method != PLAIN && !suits(systems.at<T>(0)) && !suits(systems.at<T>(0).transposed());
    Workspace workspace;
    auto packed = workspace.add<T>(packs ? double(n) * n : 0);
    Effort effort = effort_of(rhs.array);
    // Threads that share one system each fetch all of its matrix, so they pay off later.
    if (effort.workers() > in.count) effort.each /= 2;
    int64_t workers = effort.workers();
    int64_t width = rounded_up(parts_of(k, parts_of(workers, in.count)), 16);
    int64_t across = parts_of(k, width);
    share<double>(in.count * across, workers, workspace.size(), [&](int64_t task, double* room) {
        int64_t index = task / across, first = task % across * width;
        View<T> matrix = systems.at<T>(index), given = in.at<T>(index).some_columns(first, 0);
        View<T> values{solutions.data<T>() + index * n * k + first, n, std::min(width, k - first),
                       k, 1};
        if (packs) {
            View<T> dense{packed.in(room), n, n, n, 1};
            dense.fill_from(matrix);
            matrix = dense;
        }
        values.fill_from(given);
        solve(method, index, matrix, values);
        if (method != BLAS || is_trusted(values, matrix)) return;
        values.fill_from(given);
        solve(PLAIN, index, matrix, values);
    });
}

void lapack_solve_triangular(DenseOut solutions, In matrices, In rhs, bool upper, bool unit) {
    if (tiny::suits(rhs.array, tiny::SEVERAL)) {
        return tiny::solve_triangular(solutions, matrices, rhs, upper, unit);
    }
    with_blas_type(rhs->dtype, [&](auto zero) {
        typedef decltype(zero) T;
        solve_all<T>(solutions, matrices, rhs,
                     [&](Method method, int64_t, const View<T>& matrix, const View<T>& values) {
                         substitute(method, matrix, values, upper, unit);
                     });
    });
}
CYGRAD_KERNEL(lapack_solve_triangular)
    .dtypes(BLAS_DTYPES)
    .plan([](const Launch& launch, Routine& routine) {
        return plan_solve(launch.operands[2], routine);
    });

// False for a pivot that is no row.
template <class T>
bool swap_rows(const View<T>& values, const int32_t* swaps, bool backwards) {
    for (int64_t done = 0; done < values.rows; done++) {
        int64_t row = backwards ? values.rows - 1 - done : done, other = int64_t(swaps[row]) - 1;
        if (other < 0 || other >= values.rows) return false;
        T* own = &values(row, 0);
        if (other != row) std::swap_ranges(own, own + values.columns, &values(other, 0));
    }
    return true;
}

template <class T>
void conjugate_all(const View<T>& values) {
    for (int64_t i = 0; IS_COMPLEX<T> && i < values.rows; i++) {
        for (int64_t j = 0; j < values.columns; j++) values(i, j) = conjugate(values(i, j));
    }
}

// The matrices themselves are there only for their gradient.
void lapack_lu_solve(DenseOut solutions, In rhs, In, In factors, DenseIn pivots, bool adjoint) {
    int64_t n = rhs.size(-2);
    Batch(rhs).require_beside(pivots, INT32, {n});
    if (tiny::suits(rhs.array, tiny::SEVERAL) &&
        tiny::lu_solve(solutions, rhs, factors, pivots, adjoint)) {
        return;
    }
    std::atomic<bool> misfit{false};
    with_blas_type(rhs->dtype, [&](auto zero) {
        typedef decltype(zero) T;
        auto solve = [&](Method method, int64_t index, const View<T>& both, const View<T>& values) {
            const int32_t* swaps = pivots.data<int32_t>() + index * n;
            if (adjoint) {  // The conjugate of the solution solves the transposed system.
                conjugate_all(values);
                substitute(method, both.transposed(), values, false, false);
                substitute(method, both.transposed(), values, true, true);
                conjugate_all(values);
            }
            if (!swap_rows(values, swaps, adjoint)) misfit = true;
            if (!adjoint) {
                substitute(method, both, values, false, true);
                substitute(method, both, values, true, false);
            }
        };
        solve_all<T>(solutions, factors, rhs, solve);
    });
    if (misfit) fail(RUNTIME_FAILURE, "pivots must be between 1 and %lld", (long long)n);
}
CYGRAD_KERNEL(lapack_lu_solve).dtypes(BLAS_DTYPES).plan([](const Launch& launch, Routine& routine) {
    return plan_solve(launch.operands[1], routine);
});

}  // namespace
}  // namespace cygrad::cpu::linalg
