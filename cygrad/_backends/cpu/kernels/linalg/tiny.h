// Stacks of tiny real matrices, for which a call of LAPACK costs more than the arithmetic. These
// functions are forms of the kernels of the same names, which have checked the operands.
#pragma once

#include "runtime/kernel.h"

namespace cygrad::cpu::tiny {

constexpr int MOST = 8;  // Rows and columns.

inline bool fits(const Array* matrices) {
    if (!matrices || matrices->ndim < 2) return false;
    const int64_t* own = matrices->shape + matrices->ndim - 2;
    return own[0] <= MOST && own[1] <= MOST;
}

// Whether they are real, tiny, and at least `count`.
inline bool suits(const Array* matrices, int64_t count) {
    if (!fits(matrices) || !(REALS >> matrices->dtype & 1)) return false;
    const int64_t* own = matrices->shape + matrices->ndim - 2;
    return matrices->numel >= count * own[0] * own[1];
}

// For fewer matrices, plain loops are as quick. Iterations wait for many, since they may give a
// vector another sign than LAPACK does.
constexpr int64_t SEVERAL = 4, MANY = 16;

void lu(Operand factors, Operand pivots, Operand statuses, Operand square_matrices);
// False for a pivot that is no row.
bool lu_solve(Operand solutions, Operand rhs, Operand factors, Operand pivots, bool adjoint);
void solve_triangular(Operand solutions, Operand matrices, Operand rhs, bool upper, bool unit);
void cholesky(Operand triangles, Operand statuses, Operand matrices, bool upper);

// False if a matrix is not finite.
bool qr(Operand q, Operand r, Operand matrices);
void eigh(Operand values, Operand vectors, Operand statuses, Operand matrices);
void svd(Operand left, Operand values, Operand right, Operand statuses, Operand matrices,
         int32_t not_finite);

// Of three dims, real or complex. Returns false, having done nothing, where it would be slow.
bool matmul(const Array& out, const Array& left, const Array& right);

}  // namespace cygrad::cpu::tiny
