// Elimination and substitution in tiny matrices.
#include "kernels/linalg/batches.h"
#include "kernels/linalg/lanes.h"

namespace cygrad::cpu::tiny {
namespace {

int64_t work_of(const Stack& stack) { return stack.rows * (stack.rows + 4) * (stack.columns + 4) / 2; }

// `others` names, in each lane, the row that `row` changes places with. None is above `top`.
template <class L, class V = typename L::V>
CYGRAD_INLINE void swap_rows(Square<V> matrix, int rows, int columns, int row, const V& others,
                             int top) {
    for (int i = top; i < rows; i++) {
        const auto chosen = others == typename L::Real(i + 1);
        if (i == row || (columns > 4 && !L::any(chosen))) continue;
        for (int j = 0; j < columns; j++) L::swap_where(chosen, matrix[row][j], matrix[i][j]);
    }
}

// Leaves the LU factors, and the pivots in a column. Returns the statuses. The first NaN is a pivot.
template <class L, class V = typename L::V>
CYGRAD_INLINE V eliminate(Square<V> a, Square<V> pivots, int n) {
    V status{};
    for (int step = 0; step < n; step++) {
        V peak = L::abs(a[step][step]), other = L::all(step + 1);
        for (int i = step + 1; i < n; i++) {
            const V size = L::abs(a[i][step]);
            const auto wins = ~(size <= peak) & (peak == peak);
            peak = wins ? size : peak, other = wins ? L::all(i + 1) : other;
        }
        swap_rows<L>(a, n, n, step, pivots[step][0] = other, step + 1);
        const V corner = a[step][step];
        status = ((corner == 0) & (status == 0)) ? L::all(step + 1) : status;
        const V divisor = corner == 0 ? L::all(1) : corner;
        for (int i = step + 1; i < n; i++) {
            const V factor = a[i][step] /= divisor;
            for (int j = step + 1; j < n; j++) a[i][j] -= factor * a[step][j];
        }
    }
    return status;
}

template <bool UPPER, bool TRANSPOSED = false, class V>
CYGRAD_INLINE void substitute(const Square<V> a, Square<V> values, int n, int k, bool unit) {
    for (int done = 0; done < n; done++) {
        const int row = UPPER ? n - 1 - done : done;
        for (int j = 0; j < k; j++) {
            V rest = values[row][j];
            for (int i = 0; i < done; i++) {
                const int known = UPPER ? n - 1 - i : i;
                rest -= (TRANSPOSED ? a[known][row] : a[row][known]) * values[known][j];
            }
            values[row][j] = unit ? rest : rest / a[row][row];
        }
    }
}

// That the operands are square matrices and others of their batch, with as many rows.
void require_system(Operand matrices, Operand rhs, Operand solutions) {
    int64_t n = rhs.size(-2);
    linalg::Batch(rhs).require_beside(matrices, rhs->dtype, {n, n});
    solutions.require_like(rhs);
}

template <int... OPERANDS>
bool plan_tiny(const Launch& launch, Routine&) {
    return (suits(launch.operands[OPERANDS], 1) && ...);
}

void tiny_inverse(Out inverses, DenseOut statuses, In matrices) {
    require_system(matrices, matrices, inverses);
    linalg::Batch(matrices).require_beside(statuses, INT32, {});
    const Stack in(matrices), out(inverses);
    const int n = in.rows;
    for_lanes(in, 2 * work_of(in), [&](auto lanes) CYGRAD_INLINE_LAMBDA {
        typedef decltype(lanes) L;
        typedef typename L::V V;
        Square<V> a, pivots, values;
        lanes.read(a, in);
        lanes.write_each(statuses.data<int32_t>(), eliminate<L>(a, pivots, n));
        L::set_identity(values, n);
        for (int row = 0; row < n; row++) swap_rows<L>(values, n, n, row, pivots[row][0], row + 1);
        substitute<false>(a, values, n, n, true);
        substitute<true>(a, values, n, n, false);
        lanes.write(out, values);
    });
}
CYGRAD_KERNEL(tiny_inverse).plan(plan_tiny<2>);

void tiny_det(DenseOut out, In matrices) {
    require_system(matrices, matrices, matrices);
    linalg::Batch(matrices).require_beside(out, matrices->dtype, {});
    const Stack in(matrices);
    for_lanes(in, work_of(in), [&](auto lanes) CYGRAD_INLINE_LAMBDA {
        typedef decltype(lanes) L;
        typedef typename L::V V;
        typedef Vector<double, L::WIDTH * sizeof(double)> Doubles;  // Floats may overflow midway.
        Square<V> a, pivots;
        lanes.read(a, in);
        eliminate<L>(a, pivots, in.rows);
        Doubles product = Doubles{} + 1;
        for (int i = 0; i < in.rows; i++) {
            auto factor = pivots[i][0] == L::all(i + 1) ? a[i][i] : -a[i][i];
            product *= __builtin_convertvector(factor, Doubles);
        }
        lanes.write_each(out.data<typename L::Real>(), product);
    });
}
CYGRAD_KERNEL(tiny_det).plan(plan_tiny<1>);

void tiny_cholesky_solve(Out solutions, In rhs, In factors) {
    require_system(factors, rhs, solutions);
    const Stack lowers(factors), in(rhs), out(solutions);
    for_lanes(in, 2 * work_of(in), [&](auto lanes) CYGRAD_INLINE_LAMBDA {
        typedef typename decltype(lanes)::V V;
        Square<V> lower, values;
        lanes.read(lower, lowers), lanes.read(values, in);
        substitute<false>(lower, values, in.rows, in.columns, false);
        substitute<true, true>(lower, values, in.rows, in.columns, false);
        lanes.write(out, values);
    });
}
CYGRAD_KERNEL(tiny_cholesky_solve).plan(plan_tiny<1, 2>);

// inv(L)^T S inv(L), where S mirrors the lower triangle of L^T grad / 2.
void tiny_cholesky_backward(Out results, In grads, In factors) {
    require_system(factors, grads, results);
    grads.require_like(factors);
    const Stack lowers(factors), in(grads), out(results);
    const int n = in.rows;
    for_lanes(in, 3 * work_of(in), [&](auto lanes) CYGRAD_INLINE_LAMBDA {
        typedef typename decltype(lanes)::V V;
        Square<V> lower, grad, values;
        lanes.read(lower, lowers), lanes.read(grad, in);
        for (int i = 0; i < n; i++) {
            for (int j = 0; j <= i; j++) {
                V total{};
                for (int k = i; k < n; k++) total += lower[k][i] * grad[k][j];
                values[i][j] = values[j][i] = total / 2;
            }
        }
        substitute<true, true>(lower, values, n, n, false);
        for (int i = 0; i < n; i++) {
            for (int j = 0; j < i; j++) std::swap(values[i][j], values[j][i]);
        }
        substitute<true, true>(lower, values, n, n, false);
        lanes.write(out, values);
    });
}
CYGRAD_KERNEL(tiny_cholesky_backward).plan(plan_tiny<1, 2>);

}  // namespace

void lu(Operand factors, Operand pivots, Operand statuses, Operand matrices) {
    const Stack in(matrices), out(factors), swaps(pivots, 1);
    for_lanes(in, work_of(in), [&](auto lanes) CYGRAD_INLINE_LAMBDA {
        typedef decltype(lanes) L;
        typedef typename L::V V;
        Square<V> a, chosen;
        lanes.read(a, in);
        lanes.write_each(statuses.data<int32_t>(), eliminate<L>(a, chosen, in.rows));
        lanes.write(out, a), lanes.template write<int32_t>(swaps, chosen);
    });
}

bool lu_solve(Operand solutions, Operand rhs, Operand factors, Operand pivots, bool adjoint) {
    require_system(factors, rhs, solutions);
    const Stack both = Stack(factors).transposed(adjoint), in(rhs), out(solutions), swaps(pivots, 1);
    const int n = in.rows, k = in.columns;
    std::atomic<bool> fit{true};
    for_lanes(in, 2 * work_of(in), [&](auto lanes) CYGRAD_INLINE_LAMBDA {
        typedef decltype(lanes) L;
        typedef typename L::V V;
        Square<V> a, chosen, values;
        lanes.read(a, both), lanes.read(values, in), lanes.template read<int32_t>(chosen, swaps);
        typename L::Mask misfit{};
        for (int row = 0; row < n; row++)
            misfit |= (chosen[row][0] < 1) | (chosen[row][0] > L::all(n));
        if (L::any(misfit)) fit = false;
        for (int row = 0; row < n && !adjoint; row++)
            swap_rows<L>(values, n, k, row, chosen[row][0], 0);
        substitute<false>(a, values, n, k, !adjoint);
        substitute<true>(a, values, n, k, adjoint);
        for (int row = n; row-- && adjoint;) swap_rows<L>(values, n, k, row, chosen[row][0], 0);
        lanes.write(out, values);
    });
    return fit;
}

void solve_triangular(Operand solutions, Operand matrices, Operand rhs, bool upper, bool unit) {
    require_system(matrices, rhs, solutions);
    const Stack triangles(matrices), in(rhs), out(solutions);
    for_lanes(in, work_of(in), [&](auto lanes) CYGRAD_INLINE_LAMBDA {
        typedef typename decltype(lanes)::V V;
        Square<V> a, values;
        lanes.read(a, triangles), lanes.read(values, in);
        upper ? substitute<true>(a, values, in.rows, in.columns, unit)
              : substitute<false>(a, values, in.rows, in.columns, unit);
        lanes.write(out, values);
    });
}

// As LAPACK does, it stops at a pivot that is not positive. A NaN goes on to what depends on it.
void cholesky(Operand triangles, Operand statuses, Operand matrices, bool upper) {
    const Stack in = Stack(matrices).transposed(upper), out = Stack(triangles).transposed(upper);
    const int n = in.rows;
    for_lanes(in, work_of(in), [&](auto lanes) CYGRAD_INLINE_LAMBDA {
        typedef decltype(lanes) L;
        typedef typename L::V V;
        Square<V> a;
        lanes.read(a, in);
        V status{};
        typename L::Mask stopped{};
        for (int i = 0; i < n; i++) {
            V pivot = a[i][i];
            for (int j = 0; j < i; j++) {
                V rest = a[i][j];
                for (int k = 0; k < j; k++) rest -= a[i][k] * a[j][k];
                a[i][j] = stopped ? a[i][j] : rest / a[j][j];
                pivot -= a[i][j] * a[i][j];
                a[j][i] = V{};
            }
            const auto positive = pivot > 0, finite = L::abs(pivot) < L::all(INFINITY);
            a[i][i] = stopped ? a[i][i] : positive ? L::sqrt(pivot) : finite ? pivot : L::all(NAN);
            status = (~positive & (status == 0)) ? L::all(i + 1) : status;
            stopped |= ~positive & finite;
        }
        lanes.write(out, a), lanes.write_each(statuses.data<int32_t>(), status);
    });
}

}  // namespace cygrad::cpu::tiny
